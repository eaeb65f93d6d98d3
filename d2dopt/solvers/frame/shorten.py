"""Keeping the shortest frame found, and looking for one that is a slot shorter."""

from collections.abc import Iterator

import numpy as np

from d2dopt.solvers.frame.filling import first_fit
from d2dopt.solvers.frame.packing import Packing
from d2dopt.solvers.frame.wanted import Wanted

_MOST_SLOTS = 300  # Repacked at once. A longer frame is shortened a part at a time.
_FIRST_PATIENCE, _WORK_PER_SLICE = 0.02, 0.005


class Shortest:
    """`stalled` is the work done since `slots` last became fewer."""

    def __init__(self, wanted: Wanted, slots: list[np.ndarray], seed: int) -> None:
        self.wanted, self.slots, self.stalled = wanted, slots, 0.0
        self._rng = np.random.default_rng(seed)

    def complete(self, slots: list[np.ndarray]) -> None:
        """Add to `slots`, by first fit, what they leave unserved, and take the result if it is shorter."""
        left, trimmed = self.wanted.demand.copy(), []
        for slot in slots:
            if len(slot := slot[left[slot] > 0]):
                left[slot] -= 1
                trimmed.append(slot)
        self._offer(trimmed + first_fit(self.wanted.table, left, self.wanted.crowded_first))

    def steps(self) -> Iterator[float]:
        """Yields the work of each short step, without end. The frame must have two slots or more."""
        patience = _FIRST_PATIENCE
        while True:
            frame = self.slots
            shuffled = [frame[slot] for slot in self._rng.permutation(len(frame))]
            (emptied, *repacked), untouched = sorted(shuffled[:_MOST_SLOTS], key=len), shuffled[_MOST_SLOTS:]
            packing, spent = Packing(self.wanted.table, repacked, emptied, self._rng), 0.0
            work = 1e-5 * len(repacked) + 2e-7 * len(frame)
            while spent < patience and frame is self.slots:
                work += packing.run(_WORK_PER_SLICE)
                spent, self.stalled = spent + work, self.stalled + work
                if packing.complete:
                    self._offer(packing.slots + untouched)
                yield work
                work = 0.0
            if frame is self.slots:
                patience *= 1.1 if untouched else 2

    def _offer(self, slots: list[np.ndarray]) -> None:
        if len(slots) < len(self.slots):
            self.slots, self.stalled = slots, 0.0
