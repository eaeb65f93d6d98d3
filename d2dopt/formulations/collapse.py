"""Congestion collapse: telling whether a policy risks it, and backing off until it does not."""

import numpy as np

from d2dopt.formulations.mean_field import Field, activity_at, congested_success
from d2dopt.formulations.min_age import MinAge

_IDLE_MARGIN = 0.7
_COLLAPSE_FACTOR = 1.5


def stressed_objective(problem: MinAge, field: Field, probabilities: np.ndarray) -> float:
    success = congested_success(field, probabilities, _IDLE_MARGIN * problem.idle_slots, 1e-3)
    return problem.objective_at(success * activity_at(probabilities, problem.idle_slots, success))


def best_capped(problem: MinAge, field: Field, probabilities: np.ndarray, safe: np.ndarray) -> np.ndarray:
    options = [np.minimum(probabilities, factor * safe) for factor in 1.3 ** np.arange(10)]
    return min(options, key=lambda option: stressed_objective(problem, field, option))


def backed_off(problem: MinAge, field: Field, probabilities: np.ndarray) -> np.ndarray | None:
    """Lower probabilities if these risk collapse, else ``None``."""
    if problem.arrival_rate == 1:
        return None
    lower = best_capped(problem, field, probabilities, 1 / (1 + field.harm.sum(axis=0)))
    given = stressed_objective(problem, field, probabilities)
    return lower if given > _COLLAPSE_FACTOR * stressed_objective(problem, field, lower) else None
