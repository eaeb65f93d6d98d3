"""A frame in the making, held so that a million slots cost no more than the different ones among them."""

from collections.abc import Iterator

import numpy as np


class Slots:
    """Sorted arrays of link numbers, each with its repeats. `check_seconds` is what verifying them may cost."""

    def __init__(self) -> None:
        self._times: dict[bytes, int] = {}
        self._length, self.check_seconds = 0, 0.0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[tuple[np.ndarray, int]]:
        return ((np.frombuffer(key, np.int64), times) for key, times in self._times.items())

    def add(self, links: np.ndarray, times: int = 1) -> None:
        """Negative `times` take slots away."""
        key, size = links.astype(np.int64, copy=False).tobytes(), len(links)
        before = self._times.pop(key, 0)
        if before + times:
            self._times[key] = before + times
        self._length += int(times)
        self.check_seconds += (bool(before + times) - bool(before)) * (1e-5 + 5e-7 * size + 2e-9 * size**2)

    def sample(self, most: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Up to `most` slots, drawn without replacement."""
        keys, ends = list(self._times), np.cumsum(np.fromiter(self._times.values(), np.int64))
        drawn = np.searchsorted(ends, rng.choice(len(self), min(most, len(self)), replace=False), side="right")
        return [np.frombuffer(keys[at], np.int64).copy() for at in drawn.tolist()]
