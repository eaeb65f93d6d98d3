"""Giving a feasible set of links its powers, and checking any powers against the network itself."""

from typing import Any

import numpy as np

from d2dopt import checks
from d2dopt.formulations.links import LinkIndex, link_order
from d2dopt.formulations.max_links.power import balanced_powers, coupled
from d2dopt.formulations.max_links.problem import MaxLinks, Terms
from d2dopt.formulations.schedule import Schedule
from d2dopt.solvers.result import SolverError

_ROUNDING_DB = 1e-11


def split_powers(answer: Any, source: str) -> tuple[Any, np.ndarray | None]:
    """An answer without its powers, and those if it has any: a schedule's own, or a last column after the links."""
    if isinstance(answer, Schedule):
        if not np.ndim(answer.power_share):
            return answer.links, None
        return answer.links, checks.one_each(
            "power_share", checks.floats(source, answer.power_share), len(answer), "link"
        )
    values = checks.floats(source, answer)
    # A single row could also be the mask or the scores of three links.
    is_row = values.shape == (1, 3) and checks.as_array(answer).dtype.kind == "f" and not (values[0, :2] % 1).any()
    if is_row or (values.ndim == 2 and values.shape[1] == 3 and len(values) != 1):
        return values[:, :-1], values[:, -1]
    return answer, None


def with_powers(problem: MaxLinks, active: Terms, answer: Any, source: str) -> tuple[Schedule, tuple[str, ...]]:
    """The `active` links at the answer's own powers if those work, and else at the best; and the repair, if any."""
    active, (rows, given), repairs = active.take(link_order(active.links)), split_powers(answer, source), []
    if given is not None:
        at = LinkIndex(checks.device_pairs(source, rows, problem.network.devices)).find(active.links)
        if (at >= 0).all() and works(schedule := Schedule(problem, active.links, given[at])):
            return schedule, ()
        repairs.append("replaced powers that were out of range or missed a threshold")
    schedule = Schedule(problem, active.links, balanced_powers(coupled(problem, active), problem.cellular_headroom))
    if not works(schedule):
        raise SolverError("rounding left no powers for links that only just fit; add a margin_db such as 1e-6")
    return schedule, tuple(repairs)


def works(schedule: Schedule) -> bool:
    """Whether every SINR, computed in watts from the powers and the gains, meets its threshold and margin."""
    problem, shares = schedule.problem, np.asarray(schedule.power_share)
    assert isinstance(problem, MaxLinks)
    if not ((shares > 0) & (shares <= 1)).all():
        return False
    margins_db = schedule.margin_db, schedule.cellular_sinr_db - 10 * np.log10(problem.cellular_threshold)
    return bool((np.concatenate(margins_db) >= problem.margin_db - _ROUNDING_DB).all())
