"""The best that we have for MinAge."""

import numpy as np

from d2dopt.formulations.collapse import best_capped
from d2dopt.formulations.mean_field import Field
from d2dopt.formulations.min_age import MinAge
from d2dopt.solvers.min_age.fixed_point import minimise_age
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal


def auto(problem: MinAge, options: Options) -> Proposal:
    if problem.age_weight < 1 or not problem.useful.all():
        raise ValueError("age weights under 1 and link weights of 0 are not supported yet")
    field = Field(problem.harm.matrix, None, problem.clear)
    guess = 1 / (1 + field.harm.sum(axis=0))
    saturated = minimise_age(field, problem.weight, 0.0, guess, options.tol / 2, options.budget)
    if problem.arrival_rate == 1:
        return Proposal(*saturated)
    idle = problem.idle_slots
    free = minimise_age(field, problem.weight, idle, 1 / (1 / guess + idle / 2), options.tol / 2, options.budget)
    capped = best_capped(problem, field, np.asarray(free.probabilities), saturated.probabilities)
    return Proposal(capped, free.bound, free.stopped)
