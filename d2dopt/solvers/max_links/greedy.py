"""The MaxL paper's greedy baseline, maximum weighted link scheduling (MWLS)."""

from dataclasses import replace

import numpy as np

from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.solvers.max_links.accept import accept_after_required
from d2dopt.solvers.max_links.attempt import affordable
from d2dopt.solvers.max_links.channels import choosing_channels
from d2dopt.solvers.max_links.infeasibility import find_infeasibility
from d2dopt.solvers.max_links.ties import tie_breaks
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal


@choosing_channels
def greedy(problem: MaxLinks, options: Options) -> Proposal:
    """Accept links while they fit: the heaviest first, and among equals the one that bears the most interference.

    The paper names this baseline without defining it, so the order is our reading. With equal weights it is close to
    shortest first. With power control a link fits if some powers serve it and those before it. That can let in a link
    that shuts out several, so the result at full power is kept if it is better.
    """
    found = []
    if problem.power_control and not find_infeasibility(fixed := replace(problem, power_control=False)):
        found.append(greedy(fixed, options).answer)
    problem = affordable(problem, options.budget)
    terms = problem.terms
    order = np.lexsort((-terms.bearable_w * tie_breaks(problem, options.seed), -terms.weight))
    chosen = accept_after_required(problem, order[: np.count_nonzero(terms.weight)], options.budget)
    best = max([terms.links[chosen], *found], key=lambda links: problem.terms_of(links).weight.sum())
    return Proposal(best, stopped=problem.narrowed or options.budget.exhausted)
