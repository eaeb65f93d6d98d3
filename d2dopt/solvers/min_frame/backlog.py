"""The links that a frame has to find room for, as one table of shares."""

from typing import NamedTuple

import numpy as np

from d2dopt.formulations.max_links.problem import CONFLICT, MaxLinks
from d2dopt.formulations.min_frame.frame import Frame
from d2dopt.formulations.min_frame.problem import MinFrame
from d2dopt.formulations.schedule import Schedule
from d2dopt.solvers.max_links.table import Table, make_table
from d2dopt.solvers.min_frame.slots import Slots
from d2dopt.solvers.options import Budget

_BLOCK = 256
_ROUNDING = 1e-14  # Of a sum of shares. Where required links leave next to no room, it must not tighten a bound.


class Backlog(NamedTuple):
    """Links, numbered from zero, that each fit in a slot alone; and the slots that each needs."""

    table: Table
    demand: np.ndarray

    def part(self, links: np.ndarray, weight: np.ndarray) -> Table:
        affectance_t, cellular = self.table.affectance_t[np.ix_(links, links)], self.table.cellular.take(links, axis=1)
        return Table(self.table.positions[links], weight, affectance_t, cellular, links[:0])

    def crowded_first(self, ties: np.ndarray, budget: Budget) -> np.ndarray | None:
        """The reverse of removing, again and again, the link that interferes least with those that remain.

        This is the smallest-last order of graph colouring. There is none if `budget` runs out.
        """
        affectance_t, demand = self.table.affectance_t, self.demand.astype(float)
        crowding, order = 2 * demand * ties, np.empty(len(demand), np.int64)
        for first in range(0, len(demand), _BLOCK):
            if budget.exhausted:
                return None
            rows = slice(first, first + _BLOCK)
            block = np.minimum(affectance_t[rows], 1)
            crowding[rows] += block @ demand
            crowding += demand[rows] @ block
        for place in reversed(range(len(order))):
            if budget.exhausted:
                return None
            order[place] = link = crowding.argmin()
            crowding -= demand[link] * (np.minimum(affectance_t[link], 1) + np.minimum(affectance_t[:, link], 1))
            crowding[link] = np.inf
        return order


def to_place(problem: MinFrame) -> np.ndarray:
    """The positions of the candidates that have a demand, are not required, and fit beside those that are."""
    links = problem.links
    positions = np.flatnonzero(problem.demand_per_candidate)
    if not len(links.required_links):
        return positions
    positions = np.setdiff1d(positions, links.locate(links.required_links))
    return positions[links.fits_beside_required(links.terms.take(positions))]


def backlog_of(problem: MinFrame, positions: np.ndarray) -> Backlog:
    """The backlog of some of the links `to_place`."""
    table = make_table(problem.links, positions)
    if len(problem.links.required_links):
        table = _beside_required(problem.links, table)
    return Backlog(table, problem.demand_per_candidate[positions])


def required_demand(problem: MinFrame) -> int:
    """The slots that the required links need. They are on in every slot, so no frame is shorter."""
    return int(problem.demand_per_candidate[problem.links.locate(problem.links.required_links)].max(initial=0))


def as_frame(problem: MinFrame, positions: np.ndarray, slots: Slots, first_fit: int | None) -> Frame:
    """The frame of `slots`, whose links are numbered by `positions`, with the required links put into every slot."""
    links, least = problem.links, required_demand(problem)
    rows, required = links.candidates[positions], links.required_links
    runs = [(np.concatenate([required, rows.take(slot, axis=0)]), times) for slot, times in slots]
    runs += [(required, least - len(slots))] * (least > len(slots))
    schedules = tuple(Schedule(links, active) for active, _ in runs)
    repeats = np.array([times for _, times in runs], np.int64)
    return Frame(problem, schedules, repeats, first_fit=None if first_fit is None else max(first_fit, least))


def _beside_required(links: MaxLinks, table: Table) -> Table:
    """Required links take their part of what every receiver can bear, and each is protected like a cellular user."""
    required, own = links.terms_of(links.required_links), links.terms.take(table.positions)
    affectance_t = table.affectance_t
    affectance_t /= _room(links.loads(own, required))
    clash = affectance_t > 1
    affectance_t[clash | clash.T] = CONFLICT
    taken = np.append(links.cellular_share[:, required.links[:, 0]].sum(axis=1), links.loads(required, required))
    protected = np.vstack([table.cellular, links.shares(required, own)]) / _room(taken)[:, None]
    return table._replace(cellular=np.minimum(protected, 1))


def _room(load: np.ndarray) -> np.ndarray:
    return np.maximum(1 - load, 0) + _ROUNDING
