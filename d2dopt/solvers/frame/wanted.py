"""The links that a frame has to serve, as one table of shares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from d2dopt.formulations.max_links import CONFLICT, MaxLinks
from d2dopt.solvers.max_links.table import Table, make_table

_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Wanted:
    """Links, numbered from zero, that each fit in a slot alone; and the slots that each needs."""

    table: Table
    demand: np.ndarray

    def part(self, links: np.ndarray, weight: np.ndarray) -> Table:
        harm, cellular = self.table.harm[np.ix_(links, links)], self.table.cellular.take(links, axis=1)
        return Table(self.table.positions[links], weight, harm, cellular, links[:0])

    @cached_property
    def crowded_first(self) -> np.ndarray:
        """The reverse of removing, again and again, the link that exchanges the least harm with those that remain."""
        harm, demand = self.table.harm, self.demand.astype(float)
        crowding, order = 2 * demand, np.empty(len(demand), np.int64)
        for first in range(0, len(demand), _BLOCK):
            rows = slice(first, first + _BLOCK)
            block = np.minimum(harm[rows], 1)
            crowding[rows] += block @ demand
            crowding += demand[rows] @ block
        for place in reversed(range(len(order))):
            order[place] = link = crowding.argmin()
            crowding -= demand[link] * (np.minimum(harm[link], 1) + np.minimum(harm[:, link], 1))
            crowding[link] = np.inf
        return order


def beside_required(problem: MaxLinks, positions: np.ndarray) -> Table:
    """The table of those candidates at the sorted `positions` that fit beside the required links.

    These are on in every slot. So they shrink every budget for good, and each is protected like a cellular user.
    """
    if not len(problem.required_links):
        return make_table(problem, positions)
    required = problem.locate(problem.required_links)
    whole = make_table(problem, np.union1d(positions, required))
    harm, fixed = whole.harm, whole.required
    room = 1 - harm[fixed].sum(axis=0)
    protected = np.concatenate([whole.cellular, harm[:, fixed].T])
    protected /= np.maximum(1 - protected[:, fixed].sum(axis=1), 1e-100)[:, None]
    free = np.setdiff1d(np.flatnonzero((room >= 0) & (protected <= 1).all(axis=0)), fixed)
    harm = harm[np.ix_(free, free)] / np.maximum(room[free], 1e-100)
    harm[(harm > 1) | (harm.T > 1)] = CONFLICT
    return Table(whole.positions[free], whole.weight[free], harm, protected.take(free, axis=1), free[:0])
