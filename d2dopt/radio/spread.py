"""A network on several channels, seen as one on a single channel that has a radio for each device on each channel.

Radio ``c * devices + d`` is device ``d`` on channel ``c``, and radios of different channels do not hear each other.
So a link on a channel is one more candidate, and all that is new is that radios of one device exclude each other.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.radio.network import Network
from d2dopt.radio.paths import Paths
from d2dopt.radio.spectrum import positions


@dataclass(frozen=True, eq=False)
class SpreadPaths:
    """The `Paths` between the radios, from those of each channel."""

    each: tuple[Paths, ...]
    devices: int

    simple_law = link_matrix = None

    @property
    def on_demand(self) -> bool:
        return self.each[0].on_demand

    @property
    def has_shadowing(self) -> bool:
        return self.each[0].has_shadowing

    @property
    def seconds_per_gain(self) -> float:
        return 5e-9 + self.each[0].seconds_per_gain / (1 if self._cheap_and_equal else len(self.each))

    @cached_property
    def _cheap_and_equal(self) -> bool:
        """Whether it costs less to compute every gain and mask most than to sort the radios by channel."""
        return self.each[0].simple_law is not None and all(paths is self.each[0] for paths in self.each)

    @property
    def scan_seconds_per_pair(self) -> float:
        return self.each[0].scan_seconds_per_pair / len(self.each)

    @cached_property
    def xy(self) -> np.ndarray | None:
        return None if (xy := self.each[0].xy) is None else np.tile(xy[: self.devices], (len(self.each), 1))

    def between(self, receivers: np.ndarray, senders: np.ndarray) -> np.ndarray:
        if not self._cheap_and_equal:
            return by_channel([paths.between for paths in self.each], self.devices, receivers, senders)
        hears_on, sends_on = receivers // self.devices, senders // self.devices
        gain = self.each[0].between(receivers - hears_on * self.devices, senders - sends_on * self.devices)
        gain *= hears_on.astype(np.int16)[:, None] == sends_on.astype(np.int16)
        return gain

    def along(self, links: np.ndarray) -> np.ndarray:
        gain, channel = np.empty(len(links)), links[:, 0] // self.devices
        for at in np.bincount(channel).nonzero()[0].tolist():
            gain[channel == at] = self.each[at].along(links[channel == at] % self.devices)
        return gain

    def in_range(self, weakest: np.ndarray) -> np.ndarray:
        return self._listed(weakest, lambda paths, own: paths.in_range(own))

    def strongest(self, weakest: np.ndarray, most: int) -> np.ndarray:
        return self._listed(weakest, lambda paths, own: paths.strongest(own, most))

    def count_in_range(self, weakest: np.ndarray) -> int:
        return sum(map(lambda paths, own: paths.count_in_range(own), self.each, np.split(weakest, len(self.each))))

    def _listed(self, weakest: np.ndarray, rows_of: Callable[[Paths, np.ndarray], np.ndarray]) -> np.ndarray:
        found = map(rows_of, self.each, np.split(weakest, len(self.each)))
        return np.concatenate([rows + channel * self.devices for channel, rows in enumerate(found)])


@dataclass(frozen=True, eq=False, repr=False)
class SpreadNetwork(Network):
    """The view of the network `whole`. Its links and its cellular gains are between radios."""

    whole: Network = field(kw_only=True)

    @classmethod
    def of(cls, whole: Network) -> "SpreadNetwork":
        spectrum = whole.spectrum
        assert spectrum is not None
        count, cellular = len(spectrum.paths), copy.copy(whole.cellular)
        on = spectrum.user_channel == np.arange(count)[:, None]
        vars(cellular).update(
            devices=count * whole.devices,
            gain=np.hstack([cellular.gain * its[:, None] for its in on]),
            at_devices_w=np.vstack(
                [cell.at_devices_w * (its if cell.uplink else 1) for cell, its in zip(spectrum.cells, on, strict=True)]
            ),
        )
        view = cls(
            SpreadPaths(spectrum.paths, whole.devices),
            np.tile(whole.power_w, count),
            np.tile(whole.noise_w, count),
            cellular,
            direct_gain=whole.direct_gain,
            fading=whole.fading,
            whole=whole,
        )
        vars(view)["links"] = None if whole.links is None else view.on_each(whole.links)
        return view

    @property
    def channels(self) -> int:
        return len(self.whole.radio_channels)

    def device_of(self, radios: np.ndarray) -> np.ndarray:
        return radios - radios // self.whole.devices * self.whole.devices  # NumPy's remainder is far slower.

    def channel_of(self, rows: np.ndarray) -> np.ndarray:
        """The position of each row's channel."""
        return rows[:, 0] // self.whole.devices

    def on(self, links: np.ndarray, channel: np.ndarray) -> np.ndarray:
        """The rows of radios for links of devices, each on the channel at that position."""
        return links + channel[:, None] * self.whole.devices

    def on_each(self, links: np.ndarray) -> np.ndarray:
        """The rows of radios for all the links on the first channel, then on the second, and so on."""
        return self.on(np.tile(links, (self.channels, 1)), np.arange(self.channels).repeat(len(links)))

    def name(self, device: int) -> str:
        return self.whole.name(device % self.whole.devices)

    def link_name(self, link: ArrayLike) -> str:
        label = self.whole.radio_channels[np.asarray(link)[0] // self.whole.devices]
        return f"{super().link_name(link)} on channel {label}"


def by_channel(
    blocks: Sequence[Callable[[np.ndarray, np.ndarray], np.ndarray]], size: int, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Entries of a matrix that is zero but for a block of `size` for each channel, whose entries `blocks` give."""
    result, row_on, column_on = np.zeros((len(rows), len(columns))), rows // size, columns // size
    for channel in np.bincount(row_on).nonzero()[0].tolist():
        own, others = np.flatnonzero(row_on == channel), np.flatnonzero(column_on == channel)
        if len(others):
            result[own[:, None], others] = blocks[channel](rows[own] - channel * size, columns[others] - channel * size)
    return result


def devices_of(network: Network, radios: np.ndarray) -> np.ndarray:
    """The device of each radio, in any network."""
    return network.device_of(radios) if isinstance(network, SpreadNetwork) else radios


def numbered(network: Network, rows: np.ndarray) -> np.ndarray:
    """Links as users see them, in any network: rows of radios become (sender, receiver, channel)."""
    if not isinstance(network, SpreadNetwork):
        return rows
    return np.column_stack([network.device_of(rows), network.whole.channel_numbers[network.channel_of(rows)]])


def unnumbered(network: Network, rows: np.ndarray, source: str) -> np.ndarray:
    """The reverse of `numbered`, for rows from a user. `source` names them."""
    if not isinstance(network, SpreadNetwork):
        return checks.device_pairs(source, rows, network.devices)
    if rows.shape[1] < 3:
        if len(rows):
            raise ValueError(f"{source} must give each link's channel, as rows of (sender, receiver, channel)")
        return rows
    links, numbers = checks.device_pairs(source, rows[:, :2], network.whole.devices), network.whole.channel_numbers
    return network.on(links, positions(f"the channels of {source}", rows[:, 2], numbers.tolist()))
