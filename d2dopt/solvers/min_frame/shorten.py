"""Keeping the shortest frame found, and looking for one that is a slot shorter."""

from collections.abc import Iterable, Iterator

import numpy as np

from d2dopt.solvers.min_frame.backlog import Backlog
from d2dopt.solvers.min_frame.filling import first_fit
from d2dopt.solvers.min_frame.packing import Packing
from d2dopt.solvers.min_frame.slots import Slots
from d2dopt.solvers.options import Budget

_MOST_SLOTS = 300  # Repacked at once. A longer frame is shortened a part at a time.
_FIRST_PATIENCE, _WORK_PER_SLICE = 0.02, 0.005


class Shortest:
    """`stalled` is the work done since `slots` last became fewer."""

    def __init__(self, backlog: Backlog, slots: Slots, seed: int) -> None:
        self.backlog, self.slots, self.stalled = backlog, slots, 0.0
        self._rng = np.random.default_rng(seed)

    def complete(self, begun: Iterable[tuple[np.ndarray, int]], order: np.ndarray, budget: Budget) -> None:
        """Add, by first fit, what the slots `begun` leave unserved, and take the result unless it is longer."""
        left, slots = self.backlog.demand.copy(), Slots()
        for slot, repeats in begun:
            while repeats and len(slot := slot[left[slot] > 0]):
                slots.add(np.sort(slot), times := min(repeats, left[slot].min()))
                left[slot] -= times
                repeats -= times
        for slot, times in first_fit(self.backlog.table, left, order, budget):
            slots.add(slot, times)
        if len(slots) <= len(self.slots) and not budget.exhausted:
            self.slots, self.stalled = slots, 0.0

    def steps(self) -> Iterator[float]:
        """Yields the work of each short step, without end. The frame must have two slots or more."""
        patience = _FIRST_PATIENCE
        while True:
            length, drawn = len(self.slots), sorted(self.slots.sample(_MOST_SLOTS, self._rng), key=len)
            packing, spent = Packing(self.backlog.table, drawn[1:], drawn[0], self._rng), 0.0
            while spent < patience and len(self.slots) == length:
                work, searched = packing.run(_WORK_PER_SLICE)
                spent, self.stalled = spent + work * searched, self.stalled + work * searched
                if packing.complete:
                    for times, slots in ((1, packing.slots), (-1, drawn)):
                        for slot in slots:
                            self.slots.add(slot, times)
                    self.stalled = 0.0
                yield work
            if len(self.slots) == length:
                patience *= 1.1 if length > _MOST_SLOTS else 2
