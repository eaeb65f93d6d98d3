"""The radio network: devices, their powers, the gains between them, and the cell around them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.radio.cell import Cell, cell_from_gains, cell_from_positions
from d2dopt.radio.channels import Channel, checked_heights
from d2dopt.radio.paths import Geometry, Measured

MAX_DEVICES = 2_000_000


@dataclass(frozen=True, eq=False)
class Network:
    """Devices that share one channel. Build one with a ``from_*`` constructor.

    Lengths are in metres, powers in dBm, and gains are linear and indexed ``gain[receiver, transmitter]``. Powers and
    noise are scalars or one value per device. `links` holds the (sender, receiver) rows that may be used, or is
    ``None`` where any two devices may pair. `names` label the devices in results, errors and plots.
    """

    paths: Geometry | Measured = field(repr=False)
    power_w: np.ndarray = field(repr=False)
    noise_w: np.ndarray = field(repr=False)
    cell: Cell = field(repr=False)
    links: np.ndarray | None = field(default=None, repr=False)
    direct_gain: float = 1.0
    names: tuple[str, ...] | None = field(default=None, repr=False)

    @classmethod
    def from_devices(
        cls,
        xy: ArrayLike,
        *,
        channel: Channel,
        power_dbm: ArrayLike,
        noise_dbm: ArrayLike,
        links: ArrayLike | None = None,
        direct_gain_db: float = 0.0,
        base_station: ArrayLike | None = None,
        base_power_dbm: float | None = None,
        cellular_users: ArrayLike | None = None,
        cellular_noise_dbm: ArrayLike | None = None,
        height_m: ArrayLike | None = None,
        base_height_m: float | None = None,
        cellular_height_m: ArrayLike | None = None,
        names: Sequence[object] | None = None,
    ) -> "Network":
        """Devices at the rows of `xy`.

        `channel` maps an array of distances to linear gains, and `direct_gain_db` is added to wanted signals only.
        The base station always transmits, to each of the `cellular_users`. Their noise is `noise_dbm` unless given.
        Heights replace those of `ITU1411`; any other channel sees the slant distance.
        """
        if not callable(channel):
            raise TypeError(f"channel must be PowerLaw, ITU1411 or a function of distance, got {channel!r}")
        points = checks.points("xy", xy)
        height = None if height_m is None else checked_heights("height_m", height_m, channel, len(points), "device")
        paths = Geometry(points, channel, height)
        user_noise = noise_dbm if cellular_noise_dbm is None else cellular_noise_dbm
        cell = cell_from_positions(
            paths, base_station, base_power_dbm, cellular_users, user_noise, base_height_m, cellular_height_m
        )
        return cls._assemble(paths, cell, power_dbm, noise_dbm, links, direct_gain_db, names)

    @classmethod
    def from_pairs(
        cls,
        tx_xy: ArrayLike,
        rx_xy: ArrayLike,
        *,
        channel: Channel,
        power_dbm: ArrayLike,
        noise_dbm: ArrayLike,
        direct_gain_db: float = 0.0,
        base_station: ArrayLike | None = None,
        base_power_dbm: float | None = None,
        cellular_users: ArrayLike | None = None,
        cellular_noise_dbm: ArrayLike | None = None,
        height_m: ArrayLike | None = None,
        base_height_m: float | None = None,
        cellular_height_m: ArrayLike | None = None,
        names: Sequence[object] | None = None,
    ) -> "Network":
        """``N`` given links: pair ``i`` is devices ``i`` and ``N + i``. Per-device values may also be one per pair."""
        tx, rx = checks.points("tx_xy", tx_xy), checks.points("rx_xy", rx_xy)
        if len(tx) != len(rx):
            raise ValueError(f"tx_xy and rx_xy must have one row per pair, got {len(tx)} and {len(rx)}")
        return cls.from_devices(
            np.concatenate([tx, rx]),
            channel=channel,
            power_dbm=_for_both_ends("power_dbm", power_dbm, len(tx)),
            noise_dbm=_for_both_ends("noise_dbm", noise_dbm, len(tx)),
            links=_pair_links(len(tx)),
            direct_gain_db=direct_gain_db,
            base_station=base_station,
            base_power_dbm=base_power_dbm,
            cellular_users=cellular_users,
            cellular_noise_dbm=cellular_noise_dbm,
            height_m=None if height_m is None else _for_both_ends("height_m", height_m, len(tx)),
            base_height_m=base_height_m,
            cellular_height_m=cellular_height_m,
            names=names,
        )

    @classmethod
    def from_device_gains(
        cls,
        gain: ArrayLike,
        *,
        power_dbm: ArrayLike,
        noise_dbm: ArrayLike,
        links: ArrayLike | None = None,
        base_gain: ArrayLike | None = None,
        base_power_dbm: float | None = None,
        cellular_gain: ArrayLike | None = None,
        cellular_base_gain: ArrayLike | None = None,
        cellular_noise_dbm: ArrayLike | None = None,
        names: Sequence[object] | None = None,
    ) -> "Network":
        """Devices with measured ``gain[receiver, transmitter]``. The diagonal is ignored.

        `base_gain` is from the base station to each device, ``cellular_gain[user, device]`` from each device to each
        cellular user, and `cellular_base_gain` from the base station to each cellular user.
        """
        matrix = _square(gain)
        np.fill_diagonal(matrix, 0.0)
        user_noise = noise_dbm if cellular_noise_dbm is None else cellular_noise_dbm
        cell = cell_from_gains(len(matrix), base_gain, base_power_dbm, cellular_gain, cellular_base_gain, user_noise)
        return cls._assemble(Measured(_linear(matrix)), cell, power_dbm, noise_dbm, links, 0.0, names)

    @classmethod
    def from_link_gains(
        cls,
        gain: ArrayLike,
        *,
        power_dbm: ArrayLike,
        noise_dbm: ArrayLike,
        base_gain: ArrayLike | None = None,
        base_power_dbm: float | None = None,
        cellular_gain: ArrayLike | None = None,
        cellular_base_gain: ArrayLike | None = None,
        cellular_noise_dbm: ArrayLike | None = None,
        names: Sequence[object] | None = None,
    ) -> "Network":
        """``N`` given links, with ``gain[i, j]`` from link ``j``'s sender to link ``i``'s receiver.

        Pair ``i`` is devices ``i`` and ``N + i``. Powers and noise may also be one per pair. `base_gain` is from the
        base station to each link's receiver, and ``cellular_gain[user, link]`` from each link's sender.
        """
        matrix = _linear(_square(gain))
        pairs = len(matrix)
        user_noise = noise_dbm if cellular_noise_dbm is None else cellular_noise_dbm
        cell = cell_from_gains(pairs, base_gain, base_power_dbm, cellular_gain, cellular_base_gain, user_noise)
        cell = cell._replace(interference_w=np.tile(cell.interference_w, 2), user_gain=np.tile(cell.user_gain, 2))
        power, noise = _for_both_ends("power_dbm", power_dbm, pairs), _for_both_ends("noise_dbm", noise_dbm, pairs)
        return cls._assemble(Measured(matrix, pairs), cell, power, noise, _pair_links(pairs), 0.0, names)

    @classmethod
    def _assemble(
        cls,
        paths: Geometry | Measured,
        cell: Cell,
        power_dbm: ArrayLike,
        noise_dbm: ArrayLike,
        links: ArrayLike | None,
        direct_gain_db: float,
        names: Sequence[object] | None,
    ) -> "Network":
        devices = checks.whole("the number of devices", len(cell.interference_w), at_most=MAX_DEVICES)
        return cls(
            paths,
            checks.one_each("power_dbm", checks.watts("power_dbm", power_dbm), devices, "device"),
            checks.one_each("noise_dbm", checks.watts("noise_dbm", noise_dbm), devices, "device"),
            cell,
            None if links is None else _checked_links(links, devices),
            10 ** (checks.number("direct_gain_db", direct_gain_db, at_least=-300, at_most=300) / 10),
            None if names is None else _checked_names(names, devices),
        )

    @property
    def devices(self) -> int:
        return len(self.power_w)

    @property
    def xy(self) -> np.ndarray | None:
        """The devices' positions, if they are known."""
        return self.paths.xy

    def signal_w(self, links: np.ndarray) -> np.ndarray:
        """The wanted power at the receiver of each (sender, receiver) row."""
        return self.paths.along(links) * self.power_w[links[:, 0]] * self.direct_gain

    def received_w(self, receivers: np.ndarray, senders: np.ndarray) -> np.ndarray:
        """The power of each sender as interference at each receiver, as ``[receiver, sender]``."""
        power = self.paths.between(receivers, senders)
        power *= self.power_w[senders]
        return power

    def name(self, device: int) -> str:
        return str(device) if self.names is None else self.names[device]

    def link(self, sender: object, receiver: object) -> tuple[int, int]:
        """The (sender, receiver) row of the devices with these names."""
        try:
            return self._numbers[str(sender)], self._numbers[str(receiver)]
        except KeyError as error:
            raise ValueError(f"no device is named {error}") from None

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {self.name(device): device for device in range(self.devices)}

    def link_name(self, link: ArrayLike) -> str:
        return " -> ".join(self.name(device) for device in np.asarray(link).tolist())

    def __repr__(self) -> str:
        pairing = "free pairing" if self.links is None else f"{len(self.links)} links"
        return f"Network({self.devices} devices, {pairing}, {len(self.cell.user_signal_w)} cellular users)"


def _square(gain: ArrayLike) -> np.ndarray:
    matrix = checks.floats("gain", gain)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"gain must be a square matrix, got shape {matrix.shape}")
    return matrix


def _linear(gain: np.ndarray) -> np.ndarray:
    # As unsigned integers, negative, infinite and NaN floats are the largest, so one pass finds any of them.
    if gain.view(np.uint64).max(initial=0) >= np.array(np.inf).view(np.uint64):
        checks.require("gain", gain, np.isfinite(gain) & (gain >= 0), "finite and zero or more (linear, not dB)")
    return gain


def _pair_links(pairs: int) -> np.ndarray:
    return np.arange(2 * pairs).reshape(2, pairs).T


def _for_both_ends(name: str, value: ArrayLike, pairs: int) -> ArrayLike:
    if isinstance(value, (int, float)):
        return value
    array = checks.floats(name, value)
    return np.tile(array, 2) if array.shape == (pairs,) else array


def _checked_links(links: ArrayLike, devices: int) -> np.ndarray:
    rows = checks.device_pairs("links", links, devices)
    loops = rows[:, 0] == rows[:, 1]
    if loops.any():
        raise ValueError(f"links must join two devices, but links[{loops.argmax()}] is {rows[loops][0].tolist()}")
    keys = np.sort(rows[:, 0] * devices + rows[:, 1])
    repeated = keys[1:][keys[1:] == keys[:-1]]
    if len(repeated):
        raise ValueError(f"links must differ, but {list(divmod(int(repeated[0]), devices))} is listed twice")
    return rows


def _checked_names(names: Sequence[object], devices: int) -> tuple[str, ...]:
    text = tuple(map(str, names))
    if len(text) != devices:
        raise ValueError(f"names must be one per device ({devices}), got {len(text)}")
    if len(set(text)) != devices:
        raise ValueError(f"names must differ, but {Counter(text).most_common(1)[0][0]!r} is repeated")
    return text
