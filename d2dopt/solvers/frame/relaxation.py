"""The lower bound from the linear relaxation, by column generation on a growing core of the most crowded links.

Give each link any price. If no slot is worth more than ``w``, a frame needs at least ``prices @ demand / w`` slots.
So the bound rests only on the exact search for the heaviest slot, and not on the linear program that sets the prices.
Pricing only a core keeps that search short, and a few crowded links account for nearly all of a frame's length.
"""

import math
from collections.abc import Generator, Iterator

import numpy as np

from d2dopt.solvers.frame.bounds import at_least
from d2dopt.solvers.frame.heaviest import HeaviestSlot
from d2dopt.solvers.frame.packing import fill
from d2dopt.solvers.frame.wanted import Wanted
from d2dopt.solvers.max_links.anneal import Annealer
from d2dopt.solvers.options import Budget
from d2dopt.solvers.result import SolverError

_FIRST_CORE, _GROWTH, _LARGEST_CORE = 40, 1.1, 1_000
_IMPROVING = 1 + 1e-6  # Above the linear program's own tolerance.
_WORTH_ANNEALING = 1.002
_COLUMNS_PER_ROUND, _SWEEPS = 25, 20
_WORK_PER_SLICE = 0.01


class Relaxation:
    """Raises `bound`. `whole_slots` holds the fractional frame, rounded down, once it covers every link."""

    def __init__(self, wanted: Wanted, slots: list[np.ndarray], bound: int, seed: int) -> None:
        import highspy

        self.wanted, self.bound, self.whole_slots = wanted, bound, list[np.ndarray]()
        self._rng, self._core = np.random.default_rng(seed), 0
        self._rank = np.argsort(wanted.crowded_first).astype(np.int32)
        self._columns = list({slot.tobytes(): slot for slot in slots}.values())
        self._program = highspy.Highs()
        self._program.setOptionValue("output_flag", False)
        self._program.setOptionValue("simplex_strategy", 4)  # Primal, as new columns leave the basis feasible.

    def steps(self) -> Iterator[float]:
        """Yields the work of each short step. Ends when no core that it can take would raise the bound."""
        links, slots = len(self.wanted.demand), self._columns
        cover = list(slots)
        while self._core < min(links, _LARGEST_CORE):
            self._begin(min(links, max(_FIRST_CORE, math.ceil(self._core * _GROWTH))), slots)
            usage = yield from self._generate_columns()
            slots = cover + [self._columns[column] for column in np.flatnonzero(usage > 0)]
        if self._core == links:
            repeats = np.floor(usage + 1e-6).astype(int).clip(0).tolist()
            self.whole_slots = [slot for slot, times in zip(self._columns, repeats, strict=True) for _ in range(times)]

    def _begin(self, core: int, slots: list[np.ndarray]) -> None:
        self._core, self._columns = core, []
        self._program.clearModel()
        demand = self.wanted.demand[self.wanted.crowded_first[:core]].astype(float)
        self._program.addRows(core, demand, np.full(core, np.inf), 0, [], [], [])
        for slot in slots:
            self._add(slot)

    def _add(self, slot: np.ndarray) -> None:
        """As a column, with as many more links as fit, the core's first."""
        table, order = self.wanted.table, self.wanted.crowded_first
        offered = np.concatenate([slot, self._rng.permutation(order[: self._core]), order[self._core : 2 * self._core]])
        self._columns.append(slot := fill(table.harm, table.cellular, offered))
        rows = self._rank[slot][self._rank[slot] < self._core]
        self._program.addCol(1.0, 0.0, np.inf, len(rows), rows, np.ones(len(rows)))

    def _generate_columns(self) -> Generator[float, None, np.ndarray]:
        """Until this core's optimum is known to the nearest slot. Returns how much each column is used."""
        core = self.wanted.crowded_first[: self._core]
        while True:
            usage, price, work = self._solve()
            yield work
            worth = float(price @ self.wanted.demand[core])
            if at_least(worth * (1 - 1e-7)) <= self.bound:
                return usage
            found = yield from self._anneal(core, price, usage)
            found = found or (yield from self._prove(core[price > 0], price[price > 0], worth))
            if not found:
                return usage
            for slot in found:
                self._add(slot)

    def _solve(self) -> tuple[np.ndarray, np.ndarray, float]:
        program = self._program
        program.run()
        solution = program.getSolution()
        if not solution.dual_valid:
            raise SolverError(f"HiGHS ended with {program.getModelStatus().name} on a frame's relaxation")
        price = np.array(solution.row_dual)
        pivots = program.getInfo().simplex_iteration_count + 10
        work = 5e-4 + 1e-9 * pivots * (self._core**2 + 4 * program.getNumNz())
        return np.array(solution.col_value), np.where(price > 1e-9, price, 0.0), work

    def _anneal(
        self, core: np.ndarray, price: np.ndarray, usage: np.ndarray
    ) -> Generator[float, None, list[np.ndarray]]:
        """Slots worth over 1. The columns in use are worth exactly 1, so they are where to start."""
        table, found = self.wanted.part(core, price), {}
        for column in self._rng.permutation(np.flatnonzero(usage > 0)).tolist():
            start = self._rank[self._columns[column]].astype(np.int64)
            annealer = Annealer(table, int(self._rng.integers(2**62)), start[start < self._core])
            yield 5e-5 + sum(annealer.cool(_SWEEPS, Budget()))
            if annealer.value > _WORTH_ANNEALING and table.fits(best := np.sort(annealer.best)):
                found[best.tobytes()] = core[best]
            if len(found) == _COLUMNS_PER_ROUND:
                break
        return list(found.values())

    def _prove(self, links: np.ndarray, price: np.ndarray, worth: float) -> Generator[float, None, list[np.ndarray]]:
        """Raise the bound if these prices allow it. Returns slots worth over 1."""
        table = self.wanted.part(links, price)
        search = HeaviestSlot(table, _IMPROVING)
        yield 2e-4 + 1e-9 * len(links) ** 3
        # A slot so heavy that the bound could not rise ends the search early.
        while not search.finished and (search.value <= _IMPROVING or worth / search.value > self.bound):
            yield search.run(_WORK_PER_SLICE)
        if search.finished:
            self.bound = max(self.bound, at_least(worth / search.value))
        return [links[slot] for slot in search.slots if table.fits(slot)]
