"""Compiled local search: fast, nearly optimal, and without a proof."""

import numpy as np

from d2dopt import checks
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.solvers.max_links.accept import accept_in_order
from d2dopt.solvers.max_links.incumbent import Incumbent
from d2dopt.solvers.max_links.pursue import anneal
from d2dopt.solvers.max_links.table import affordable_table, promise
from d2dopt.solvers.max_links.verify import decode
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal

_MOST_SWEEPS = 400


def search(problem: MaxLinks, options: Options, *, effort: float = 1.0) -> Proposal:
    """One run of simulated annealing. `effort` multiplies its length; a limit makes it cool faster."""
    effort = checks.number("effort", effort, above=0)
    incumbent, _ = first_incumbent(problem, options)
    budget = options.budget.part(1.0, reserve=finishing_work(problem))
    sweeps = min(_MOST_SWEEPS, 20 + len(incumbent.table.weight))  # Small tables settle sooner.
    anneal(incumbent, sweeps * effort, budget, options.seed, options.threads)
    return Proposal(filled(problem, incumbent.positions), stopped=budget.exhausted)


def starting_schedule(problem: MaxLinks, options: Options) -> np.ndarray:
    """The user's start, repaired, or else the required links."""
    if options.start is None and not len(problem.required_links):
        return np.empty(0, np.int64)
    return decode(problem, [] if options.start is None else options.start, "start")[0]


def first_incumbent(problem: MaxLinks, options: Options) -> tuple[Incumbent, bool]:
    """The starting schedule in a table, and whether that table is complete."""
    start = starting_schedule(problem, options)
    table, complete = affordable_table(problem, options.budget, start)
    return Incumbent(table, np.searchsorted(table.positions, start), options.tol), complete


def filled(problem: MaxLinks, chosen: np.ndarray) -> np.ndarray:
    """The (sender, receiver) rows of the `chosen` candidates and of any others that still fit, best first."""
    score = promise(problem, slice(None))
    score[chosen] = 0.0
    others = np.flatnonzero(score)
    return problem.terms.links[accept_in_order(problem, np.concatenate([chosen, others[np.argsort(-score[others])]]))]


def finishing_work(problem: MaxLinks) -> float:
    """What filling and verifying will cost, to be held back from the budget."""
    return 3e-7 * len(problem.terms.links) + 1.2e-9 * min(problem.network.devices, len(problem.terms.links)) ** 2
