"""Quick lower bounds on a frame's length."""

import math

import numpy as np

from d2dopt.formulations.max_links import CONFLICT
from d2dopt.solvers.frame.packing import fill
from d2dopt.solvers.frame.wanted import Wanted

_CLIQUE_AMONG, _TRIES = 1_000, 100


def at_least(slots: float) -> int:
    """The whole number of slots that a bound proves, allowing for its rounding."""
    return math.ceil(slots * (1 - 1e-9))


def budget_bound(wanted: Wanted, links: np.ndarray) -> int:
    """Each device takes part in one of the (sender, receiver) `links` a slot, and each slot has one cellular budget."""
    busiest = np.bincount(links.ravel(), np.repeat(wanted.demand, 2)).max(initial=0)
    return at_least(max(busiest, (wanted.table.cellular @ wanted.demand).max(initial=0)))


def clique_bound(wanted: Wanted) -> int:
    """Links that conflict in pairs need slots of their own. They are a slot under the opposite conflicts."""
    links = wanted.crowded_first[:_CLIQUE_AMONG]
    opposite = np.where(wanted.table.harm[np.ix_(links, links)] > 1, 0.0, CONFLICT)
    order, no_users = np.arange(len(links)), np.empty((0, len(links)))
    cliques = (fill(opposite, no_users, np.append(first, order)) for first in order[:_TRIES])
    return max(int(wanted.demand[links[clique]].sum()) for clique in cliques)
