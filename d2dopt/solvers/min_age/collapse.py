"""Lowering probabilities that risk congestion collapse: on deadlocked links, in congested groups, and under one cap."""

import math

import numpy as np

from d2dopt.formulations.min_age.congestion import CAP_STEP, Congestion, under_cap
from d2dopt.formulations.min_age.mean_field import Field
from d2dopt.formulations.min_age.problem import MinAge
from d2dopt.solvers.min_age.groups import congested_groups
from d2dopt.solvers.min_age.prices import SECONDS_PER_ENTRY
from d2dopt.solvers.options import Budget

_BACK_OFF = 0.9
_CAP_GAIN = 1.02  # The model overrates congestion, so it must see this much gain to impose a cap.
_GOLDEN = (3 - math.sqrt(5)) / 2


def within(budget: Budget, problem: MinAge, field: Field) -> Congestion:
    """The model of congestion, which charges its work to `budget` and stops when that runs out."""

    def spend(entries: int) -> bool:
        budget.spend(SECONDS_PER_ENTRY * entries)
        return not budget.exhausted

    return Congestion(problem, field, spend)


def guarded(model: Congestion, probabilities: np.ndarray, floor: np.ndarray | float = 0.0) -> np.ndarray | None:
    """`probabilities` with no deadlock, and capped if that helps. ``None`` if the budget runs out too soon."""
    floor = np.full(len(probabilities), floor)
    free = _guarded_by_group(model, without_deadlock(model, probabilities), floor)
    lower = capped(model, free, floor, _CAP_GAIN, refinements=2)
    if lower is None or (lower == free).all():
        return lower
    return _guarded_by_group(model, lower, floor)  # Congestion everywhere may have hidden some groups.


def _guarded_by_group(model: Congestion, probabilities: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Guard each congested group as a network of its own, since it may be too small to move the objective."""
    lower = probabilities.copy()
    for group, part in congested_groups(model, probabilities):
        free = without_deadlock(part, probabilities[group])
        best = capped(part, free, floor[group], _CAP_GAIN, refinements=2)
        lower[group] = free if best is None else best
    return lower


def without_deadlock(model: Congestion, probabilities: np.ndarray) -> np.ndarray:
    """Back off on the deadlocked links alone, until every set of links has one that gets through the others."""
    stuck = probabilities > 0
    while model.spend(0) and (stuck := model.deadlocked(probabilities, stuck)).any():
        probabilities = np.where(stuck, _BACK_OFF * probabilities, probabilities)
    return probabilities


def capped(
    model: Congestion, probabilities: np.ndarray, floor: np.ndarray | float, gain: float, refinements: int
) -> np.ndarray | None:
    """`probabilities` under the model's best cap, which golden sections refine. ``None`` if there is no time for one.

    The cap takes no link under its `floor`, and applies only if it lowers the objective by the factor `gain`.
    """
    if not model.spend(0):
        return None
    floor = np.minimum(floor, probabilities)
    cap, least = model.best_cap(probabilities, floor, gain)
    if not model.spend(0):
        return None
    top = probabilities[probabilities > floor].max(initial=0.0)
    cap = min(cap, top)
    low, high = max(cap / CAP_STEP, floor.min()), min(cap * CAP_STEP, top)
    for _ in range(refinements if low < high else 0):
        trial = cap * ((high if high * low >= cap * cap else low) / cap) ** _GOLDEN
        lower = under_cap(probabilities, trial, floor)
        if (value := model.objective(lower, least)) < least:
            cap, trial, least = trial, cap, value
        low, high = (low, trial) if trial > cap else (trial, high)
        if not model.spend(0):
            break
    return under_cap(probabilities, cap, floor)
