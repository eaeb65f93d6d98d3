"""Quick lower bounds on a frame's length."""

import math

import numpy as np

from d2dopt.formulations.max_links import CONFLICT
from d2dopt.solvers.frame.filling import fill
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
    table, order = wanted.part(links, np.ones(len(links))), np.arange(len(links))
    opposite = table._replace(harm=np.where(table.harm > 1, 0.0, CONFLICT), cellular=table.cellular[:0])
    cliques = (fill(opposite, np.append(first, order)) for first in order[:_TRIES])
    return max(int(wanted.demand[links[clique]].sum()) for clique in cliques)
