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
