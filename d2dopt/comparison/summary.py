"""One row for each method, with paired confidence intervals."""

import math
from typing import Any

import numpy as np
import pandas as pd

from d2dopt import checks
from d2dopt.comparison.trial import ERROR, TIMEOUT
from d2dopt.intervals import half_width

_NEEDED = {"problem", "kind", "method", "status", "objective", "ratio", "runtime", "repairs"}


def summarise(table: pd.DataFrame, baseline: str | None = None, *, confidence: float = 0.95) -> pd.DataFrame:
    """Each method's results in a table from `compare`, and how it differs from a baseline.

    Runs are paired problem by problem, which removes the spread between problems. An interval is Student's:
    ``mean +- t * s / sqrt(n)`` over the ``n`` pairs, with sample standard deviation ``s``.

    Parameters
    ----------
    table : pandas.DataFrame
        What `compare` returned, for one kind of problem.
    baseline : str, optional
        The name of the method that the others are measured against: by default the first.
    confidence : float
        The level of the intervals, between 0 and 1.

    Returns
    -------
    pandas.DataFrame
        A row for each method. ``problems``, ``failed``, ``optimal`` and ``repaired`` count problems. ``objective`` and
        ``ratio`` are means, and ``runtime`` is a median in seconds, over the problems that the method answered.
        ``paired`` counts those that the baseline answered too. Over them, ``difference`` is the mean of its objective
        less the baseline's, and ``speedup`` is the geometric mean of the baseline's time over its own. The columns
        ending in ``_low`` and ``_high`` hold their intervals, or NaN with fewer than two pairs.

    Raises
    ------
    ValueError
        If the table mixes kinds of problem or repeats a run, or `baseline` is not in it.
    TypeError
        If `table` is not from `compare`.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> problems = [d2d.MaxLinks(d2d.random_cell(60, seed)) for seed in range(3)]
    >>> table = d2d.compare(problems, {"exact": "auto", "none": lambda problem: []}, workers=0)
    >>> d2d.summarise(table)["optimal"].to_dict()
    {'exact': 3, 'none': 0}
    """
    if not isinstance(table, pd.DataFrame) or not set(table.columns) >= _NEEDED or table.empty:
        raise TypeError(f"table must be what compare returns, got {type(table).__name__}")
    if not 0 < checks.number("confidence", confidence) < 1:
        raise ValueError(f"confidence must be above 0 and below 1, got {confidence}")
    if table["kind"].nunique() > 1:
        raise ValueError("different kinds of problem share no scale: summarise each of table.groupby('kind')")
    if table.duplicated(["problem", "method"]).any():
        raise ValueError("table must have one row for each problem and method: give joined tables distinct problems")
    runs = {method: rows.set_index("problem") for method, rows in table.groupby("method", sort=False)}
    if baseline is not None and baseline not in runs:
        raise ValueError(f"baseline must be one of {', '.join(map(str, runs))}, got {baseline!r}")
    reference = runs[next(iter(runs)) if baseline is None else baseline].dropna(subset="objective")
    rows = [_summary(own, reference, confidence) for own in runs.values()]
    return pd.DataFrame(rows, index=pd.Index(list(runs), name="method"))


def _summary(runs: pd.DataFrame, reference: pd.DataFrame, confidence: float) -> dict[str, Any]:
    answered = runs.dropna(subset="objective")
    own, other = answered.align(reference, join="inner", axis=0)
    difference = (own["objective"] - other["objective"]).mask(own["objective"] == other["objective"], 0.0)
    speedup = np.exp(_interval(np.log((other["runtime"] / own["runtime"]).to_numpy()), confidence))
    return {
        "problems": len(runs),
        "failed": runs["status"].isin([ERROR, TIMEOUT]).sum(),
        "optimal": (runs["status"] == "optimal").sum(),
        "repaired": (runs["repairs"] > 0).sum(),
        "objective": answered["objective"].mean(),
        "ratio": answered["ratio"].mean(),
        "runtime": answered["runtime"].median(),
        "paired": len(own),
        **_named("difference", _interval(difference.to_numpy(), confidence)),
        **_named("speedup", speedup),
    }


def _interval(values: np.ndarray, confidence: float) -> np.ndarray:
    """The mean and its limits. They are NaN without two finite values to judge the spread from."""
    with np.errstate(invalid="ignore"):
        mean, margin = values.mean() if len(values) else math.nan, math.nan
    if len(values) > 1 and math.isfinite(mean):
        margin = float(half_width(values, confidence))
    return np.array([mean, mean - margin, mean + margin])


def _named(name: str, interval: np.ndarray) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval.tolist(), strict=True))
