"""One row for each method, with paired confidence intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from d2dopt import checks
from d2dopt.comparison.parameters import FIRST_PARAMETER
from d2dopt.comparison.trial import ERROR, TIMEOUT
from d2dopt.intervals import mean_interval

_NEEDED = {"problem", "kind", "method", "status", "objective", "ratio", "runtime", "repairs"}
_NOT_MEASURES = {*_NEEDED, "bound", "gap", "best", "best_bound", "bound_ratio"}


def summarise(
    table: pd.DataFrame,
    baseline: str | None = None,
    *,
    by: str | Sequence[str] | None = None,
    confidence: float = 0.95,
    tol: float = 1e-6,
) -> pd.DataFrame:
    """Each method's results in a table from `compare`, and how it differs from a baseline.

    Runs are paired problem by problem, which removes the spread between problems. An interval is Student's:
    ``mean +- t * s / sqrt(n)`` over the ``n`` pairs, with sample standard deviation ``s``.

    Parameters
    ----------
    table : pandas.DataFrame
        What `compare` returned, for one kind of problem.
    baseline : str, optional
        The name of the method that the others are measured against: by default the first.
    by : str or list of str, optional
        Columns of the table, such as ``"links"`` or ``"sinr_db"``. Each of their values is then summarised apart.
    confidence : float
        The level of the intervals, between 0 and 1.
    tol : float
        The relative distance from the best objective within which a run has matched it.

    Returns
    -------
    pandas.DataFrame
        A row for each method, indexed by the columns `by` and then the method's name. ``problems``, ``failed`` and
        ``repaired`` count problems. ``optimal`` counts those on which the method proved its answer the best, and
        ``matched`` those on which it equalled the best that is known. ``objective`` and ``ratio`` are means, and
        ``runtime`` is a median in seconds, over the problems that the method answered. ``paired`` counts those that
        the baseline answered too. Over them, ``difference`` is the mean of its objective less the baseline's, and
        ``speedup`` is the geometric mean of the baseline's time over its own. ``bound_ratio`` is the mean ratio to the
        tightest bound, or NaN if some problem has none. The columns ending in ``_low`` and ``_high`` hold intervals,
        or NaN with fewer than two values. Last come the means of ``delivered``, the other measures and the metrics.

    Raises
    ------
    ValueError
        If the table mixes kinds of problem or repeats a run, or `baseline` or `by` is not in it.
    TypeError
        If `table` is not from `compare`.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> problems = [d2d.MaxLinks(d2d.random_cell(60, seed)) for seed in range(3)]
    >>> table = d2d.compare(problems, {"exact": "auto", "none": lambda problem: []}, workers=0)
    >>> d2d.summarise(table)["optimal"].to_dict()
    {'exact': 3, 'none': 0}
    >>> problems = [d2d.MaxLinks(d2d.random_pairs(links, seed)) for links in (5, 10) for seed in range(3)]
    >>> d2d.summarise(d2d.compare(problems, "auto", workers=0), by="links")["matched"].to_dict()
    {(5, 'auto'): 3, (10, 'auto'): 3}
    """
    if not isinstance(table, pd.DataFrame) or not set(table.columns) >= _NEEDED or table.empty:
        raise TypeError(f"table must be what compare returns, got {type(table).__name__}")
    if not 0 < checks.number("confidence", confidence) < 1:
        raise ValueError(f"confidence must be above 0 and below 1, got {confidence}")
    methods, tol = table["method"].unique().tolist(), checks.number("tol", tol, at_least=0)
    if baseline is not None and baseline not in methods:
        raise ValueError(f"baseline must be one of {', '.join(map(str, methods))}, got {baseline!r}")
    names = list(table.columns)
    end = names.index(FIRST_PARAMETER) if FIRST_PARAMETER in names else len(names)
    keys = [] if by is None else [by] if isinstance(by, str) else list(by)
    if unknown := [key for key in keys if key not in names or key == "method"]:
        offered = ", ".join(map(str, ["kind", *names[end:]]))
        raise ValueError(f"by must name columns of the table, such as {offered}, got {unknown[0]!r}")
    measures = [name for name in table[names[:end]].select_dtypes("number") if name not in {*_NOT_MEASURES, *keys}]

    def of_group(group: pd.DataFrame) -> pd.DataFrame:
        if group["kind"].nunique() > 1:
            raise ValueError("different kinds of problem share no scale: summarise with by='kind'")
        if group.duplicated(["problem", "method"]).any():
            raise ValueError(
                "table must have one row for each problem and method: give joined tables distinct problems"
            )
        group = group.set_index("problem")
        reference = group[group["method"] == (methods[0] if baseline is None else baseline)].dropna(subset="objective")
        runs = dict(list(group.groupby("method", sort=False)))
        rows = [_summary(own, reference, confidence, tol) | dict(own[measures].mean()) for own in runs.values()]
        return pd.DataFrame(rows, index=pd.Index(list(runs), name="method"))

    if not keys:
        return of_group(table)
    groups = table.groupby(keys, dropna=False, observed=True)
    return pd.concat({values: of_group(group) for values, group in groups}, names=keys)


def _summary(runs: pd.DataFrame, reference: pd.DataFrame, confidence: float, tol: float) -> dict[str, Any]:
    answered = runs.dropna(subset="objective")
    own, other = answered.align(reference, join="inner", axis=0)
    difference = (own["objective"] - other["objective"]).mask(own["objective"] == other["objective"], 0.0)
    return {
        "problems": len(runs),
        "failed": runs["status"].isin([ERROR, TIMEOUT]).sum(),
        "optimal": (runs["status"] == "optimal").sum(),
        "matched": ((runs["ratio"] - 1).abs() <= tol).sum(),
        "repaired": (runs["repairs"] > 0).sum(),
        "objective": answered["objective"].mean(),
        **_named("ratio", mean_interval(answered["ratio"], confidence)),
        **_named("bound_ratio", mean_interval(answered.get("bound_ratio", []), confidence)),
        "runtime": answered["runtime"].median(),
        "paired": len(own),
        **_named("difference", mean_interval(difference, confidence)),
        **_named("speedup", np.exp(mean_interval(np.log(other["runtime"] / own["runtime"]), confidence))),
    }


def _named(name: str, interval: np.ndarray) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval.tolist(), strict=True))
