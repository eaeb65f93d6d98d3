"""The MaxL paper's greedy baseline, maximum weighted link scheduling (MWLS)."""

import numpy as np

from d2dopt.formulations.max_links import MaxLinks
from d2dopt.solvers.max_links.verify import accept_after_required
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal


def greedy(problem: MaxLinks, options: Options) -> Proposal:
    """Accept links while they fit: the heaviest first, and among equals the one that bears the most interference.

    The paper names this baseline without defining it, so the order is our reading. With equal weights it is close to
    shortest first.
    """
    terms = problem.terms
    order = np.lexsort((-terms.bearable_w, -terms.weight))
    return Proposal(terms.links[accept_after_required(problem, order)])
