"""Compiled local search: fast, nearly optimal, and without a proof."""

from d2dopt import checks
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.solvers.max_links.attempt import Attempt
from d2dopt.solvers.max_links.portfolio import anneal
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal

_MOST_SWEEPS = 400


def search(problem: MaxLinks, options: Options, *, effort: float = 1.0) -> Proposal:
    """One run of simulated annealing. `effort` multiplies its length; a limit makes it cool faster."""
    effort = checks.number("effort", effort, above=0)
    attempt = Attempt(problem, options)
    incumbent, _ = attempt.first_incumbent()
    sweeps = min(_MOST_SWEEPS, 20 + len(incumbent.table.weight))  # Small tables settle sooner.
    anneal(incumbent, sweeps * effort, attempt.budget, options.seed, options.threads)
    return attempt.finish(incumbent.positions, None, attempt.budget.exhausted)
