"""The default method: annealing for the schedule, and branch and cut for the proof."""

import math

from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.solvers.max_links.attempt import Attempt
from d2dopt.solvers.max_links.bounds import device_bound, regional_bound
from d2dopt.solvers.max_links.channels import choosing_channels
from d2dopt.solvers.max_links.exact.tree import MAX_TREE_LINKS
from d2dopt.solvers.max_links.incumbent import Incumbent, common_step, rounded_down
from d2dopt.solvers.max_links.portfolio import anneal, prove
from d2dopt.solvers.max_links.search import from_full_power
from d2dopt.solvers.options import Budget, Options
from d2dopt.solvers.result import Proposal

_SWEEPS_WITHOUT_LIMIT = 20_000
_SOON_PROVED = 128  # Devices.


@choosing_channels
def auto(problem: MaxLinks, options: Options) -> Proposal:
    attempt = Attempt(problem, from_full_power(problem, options) if problem.network.devices > _SOON_PROVED else options)
    (incumbent, complete), problem, budget = attempt.first_incumbent(), attempt.problem, attempt.budget
    if complete and len(incumbent.table.weight) <= MAX_TREE_LINKS:
        prove(incumbent, budget, options.seed, options.threads)
        if incumbent.proved:
            return Proposal(problem.terms.links[incumbent.positions], incumbent.bound)
        bound = min(incumbent.bound, _rounded(problem, device_bound(problem)))
    else:
        bound = _search_and_bound_by_regions(problem, incumbent, budget, options)
    return attempt.finish(incumbent.positions, bound, stopped=budget.left < math.inf)


def _search_and_bound_by_regions(problem: MaxLinks, incumbent: Incumbent, budget: Budget, options: Options) -> float:
    """A short cooling sets the prices for the bound, and a long one uses what is left."""
    incumbent.lower_bound_to(bound := _rounded(problem, device_bound(problem)))
    price = anneal(incumbent, 300, budget.part(0.15), options.seed, threads=1).price
    if incumbent.value < bound and not problem.narrowed:
        bound = min(bound, _rounded(problem, regional_bound(problem, price, budget.part(0.3), options.seed)))
    incumbent.lower_bound_to(bound)
    sweeps = 1e12 if budget.left < math.inf else _SWEEPS_WITHOUT_LIMIT
    anneal(incumbent, sweeps, budget, options.seed + 1, options.threads)
    return bound


def _rounded(problem: MaxLinks, bound: float) -> float:
    weight = problem.terms.weight
    return bound if problem.narrowed else rounded_down(bound, common_step(weight[weight > 0]))
