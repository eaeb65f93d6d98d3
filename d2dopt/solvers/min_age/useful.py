"""Keeping links that cannot improve the objective out of a method's way."""

from collections.abc import Callable
from typing import Any

import numpy as np

from d2dopt import checks
from d2dopt.formulations.min_age import MinAge
from d2dopt.solvers.min_age.verify import as_probabilities
from d2dopt.solvers.result import Proposal

_LEAST_START = 1e-12  # Methods divide by the probabilities.


def on_useful_links(problem: MinAge, start: Any, run: Callable[[MinAge, np.ndarray | None], Proposal]) -> Proposal:
    """Call ``run(problem, start)`` for the useful links, with `start` checked. The other links stay silent."""
    useful = problem.useful
    if start is not None:
        start = as_probabilities(problem, start, "start")
        checks.require("start", start, (start >= 0) & (start <= 1), "between 0 and 1")
        start = np.maximum(start[useful], _LEAST_START)
    if useful.all():
        return run(problem, start)
    proposal, probabilities = run(problem.without_useless_links(), start), np.zeros(len(useful))
    probabilities[useful] = proposal.answer
    return proposal._replace(answer=probabilities)
