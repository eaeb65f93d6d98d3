"""Student's t confidence interval for a mean."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def half_width(samples: ArrayLike, confidence: float) -> Any:
    """Half the width of the interval for the mean of two or more independent `samples`, along the first axis."""
    from scipy.special import stdtrit

    count = len(values := np.asarray(samples))
    return stdtrit(count - 1, (1 + confidence) / 2) * values.std(axis=0, ddof=1) / math.sqrt(count)


def mean_interval(samples: ArrayLike, confidence: float) -> np.ndarray:
    """The mean and its limits. They are NaN without two finite values to judge the spread from."""
    values = np.asarray(samples, dtype=float)
    with np.errstate(invalid="ignore"):
        mean, margin = values.mean() if len(values) else math.nan, math.nan
    if len(values) > 1 and math.isfinite(mean):
        margin = float(half_width(values, confidence))
    return np.array([mean, mean - margin, mean + margin])
