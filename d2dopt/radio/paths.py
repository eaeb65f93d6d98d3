"""The gain between any two devices, from positions or from a measured matrix.

Both kinds answer the same three questions. `between` gives ``gain[receiver, sender]`` for every combination,
`along` gives the gain of each (sender, receiver) row, and `in_range` lists, in sorted order, at least those rows
whose gain reaches `weakest[receiver]`. The gain from a device to itself is finite and has no meaning.
"""

from dataclasses import dataclass, replace

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.radio.channels import ITU1411, Channel, PowerLaw, gain_at, gain_at_heights

MAX_PAIRS_IN_RANGE = 20_000_000
_BLOCK_ENTRIES = 1 << 18


@dataclass(frozen=True, eq=False)
class Geometry:
    """Gains computed on demand, so that no dense matrix is kept."""

    xy: np.ndarray
    channel: Channel
    height: np.ndarray | None = None

    def between(self, receivers: np.ndarray, senders: np.ndarray) -> np.ndarray:
        distance = distances(self.xy.take(receivers, axis=0), self.xy.take(senders, axis=0))
        if type(self.channel) not in (PowerLaw, ITU1411):
            distance[receivers[:, None] == senders] = 1.0  # A user's channel need not be finite at zero.
        return self._gain(distance, receivers[:, None], senders)

    def along(self, links: np.ndarray) -> np.ndarray:
        return self._gain(_lengths(self.xy, links), links[:, 1], links[:, 0])

    def in_range(self, weakest: np.ndarray) -> np.ndarray:
        if type(self.channel) not in (PowerLaw, ITU1411):
            return _in_range_by_blocks(self, weakest)
        channel = self.channel
        if self.height is not None and isinstance(channel, ITU1411):
            highest = self.height.max(initial=1.0)  # Higher antennas never lose more.
            channel = replace(channel, tx_height_m=highest, rx_height_m=highest)
        reach = channel.reach(weakest)  # type: ignore[attr-defined]
        count, links = _pairs_within(self.xy, reach, MAX_PAIRS_IN_RANGE)
        _check_pair_count(count)
        return links

    def _gain(self, ground: np.ndarray, receivers: np.ndarray, senders: np.ndarray) -> np.ndarray:
        if self.height is None:
            return gain_at(self.channel, ground)
        return gain_at_heights(self.channel, ground, self.height[receivers], self.height[senders])


@dataclass(frozen=True, eq=False)
class Measured:
    """Gains from a matrix whose first row belongs to device `first_receiver` and first column to device 0."""

    gain: np.ndarray
    first_receiver: int = 0
    xy: np.ndarray | None = None  # For maps only.

    def between(self, receivers: np.ndarray, senders: np.ndarray) -> np.ndarray:
        return self.gain[receivers - self.first_receiver].take(senders, axis=1)

    def along(self, links: np.ndarray) -> np.ndarray:
        return self.gain[links[:, 1] - self.first_receiver, links[:, 0]]

    def in_range(self, weakest: np.ndarray) -> np.ndarray:
        return _in_range_by_blocks(self, weakest)


def _in_range_by_blocks(paths: Geometry | Measured, weakest: np.ndarray) -> np.ndarray:
    devices, found, count = np.arange(len(weakest)), [np.empty((0, 2), np.int64)], 0
    for senders in np.array_split(devices, 1 + len(devices) ** 2 // _BLOCK_ENTRIES):
        heard = (weakest <= paths.between(devices, senders).T) & (senders[:, None] != devices)
        rows, receivers = np.nonzero(heard)
        _check_pair_count(count := count + len(rows))
        found.append(np.column_stack([senders[rows], receivers]))
    return np.concatenate(found)


def _check_pair_count(count: int) -> None:
    if count > MAX_PAIRS_IN_RANGE:
        raise ValueError(
            f"more than {MAX_PAIRS_IN_RANGE:,} pairs of devices are in range of each other; "
            "pass the wanted ones as links=, or raise the threshold"
        )


@kernel
def distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The distance from each point of `rows` to each point of `columns`."""
    result = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        x, y = rows[i, 0], rows[i, 1]
        for j in range(len(columns)):
            result[i, j] = np.sqrt((x - columns[j, 0]) ** 2 + (y - columns[j, 1]) ** 2)
    return result


@kernel
def _lengths(xy: np.ndarray, links: np.ndarray) -> np.ndarray:
    result = np.empty(len(links))
    for link in range(len(links)):
        i, j = links[link, 0], links[link, 1]
        result[link] = np.sqrt((xy[i, 0] - xy[j, 0]) ** 2 + (xy[i, 1] - xy[j, 1]) ** 2)
    return result


@kernel
def _pairs_within(xy: np.ndarray, reach: np.ndarray, most: int) -> tuple[int, np.ndarray]:
    """How many (sender, receiver) rows lie within the receiver's reach, and the rows unless there are over `most`."""
    devices, count = len(xy), 0
    x, y, limit = np.empty(devices), np.empty(devices), np.empty(devices)
    for j in range(devices):
        x[j], y[j], limit[j] = xy[j, 0], xy[j, 1], reach[j] ** 2 * (1 + 1e-9)
    heard_by = np.zeros(devices, np.int64)
    for i in range(devices):
        found = 0
        for j in range(devices):
            found += ((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 <= limit[j] * (1 + 1e-9)) & (i != j)
        heard_by[i], count = found, count + found
        if count > most:
            return count, np.empty((0, 2), np.int64)
    links, count = np.empty((count, 2), np.int64), 0
    for i in range(devices):
        for j in range(devices if heard_by[i] else 0):
            if (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 <= limit[j] and i != j:
                links[count, 0], links[count, 1] = i, j
                count += 1
    return count, links[:count]
