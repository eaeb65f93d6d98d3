"""The radio network: devices, the paths between them, and the cellular links around them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.radio import cellular as cells
from d2dopt.radio.arguments import (
    IN_PAIRS,
    both_ends,
    checked_links,
    checked_names,
    first_given,
    for_both_ends,
    freeze,
    linear_gain,
    square_gain,
    watts_each,
)
from d2dopt.radio.cellular import Cellular, Told
from d2dopt.radio.channels import Channel, model_of
from d2dopt.radio.paths import Measured, Paths

MAX_DEVICES = 2_000_000


@dataclass(frozen=True, eq=False)
class Network:
    """Devices that share one radio channel, and the cellular links that they must not disturb.

    Build one with `from_devices`, `from_pairs`, `from_device_gains` or `from_link_gains`. Lengths are in metres,
    powers in dBm, and gains are linear and indexed ``gain[receiver, transmitter]``. A network keeps copies of what it
    was told and never changes: its arrays are read-only.

    Attributes
    ----------
    paths : Paths
        The source of the gains. ``paths.between(receivers, senders)`` gives those between arrays of device numbers.
    power_w : ndarray, shape (devices,)
        Each device's transmit power, in watts.
    noise_w : ndarray, shape (devices,)
        The noise at each device, in watts.
    cellular : Cellular
        The base stations, their users, and the powers and gains of their links.
    links : ndarray, shape (links, 2), or None
        The (sender, receiver) rows that may be used, or ``None`` where any two devices may pair.
    direct_gain : float
        The linear antenna gain of wanted signals.
    names : tuple of str, or None
        The devices' names in results, errors and plots, if they were given.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> d2d.Network.from_link_gains([[1e-6, 1e-9], [2e-9, 1e-6]], power_dbm=10, noise_dbm=-100)
    Network(4 devices, 2 links, 0 cellular users)
    """

    paths: Paths = field(repr=False)
    power_w: np.ndarray = field(repr=False)
    noise_w: np.ndarray = field(repr=False)
    cellular: Cellular = field(repr=False)
    links: np.ndarray | None = field(default=None, repr=False)
    direct_gain: float = 1.0
    names: tuple[str, ...] | None = field(default=None, repr=False)

    has_fast_fading = False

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
        height_m: ArrayLike | None = None,
        names: Sequence[object] | None = None,
        base_station: ArrayLike | None = None,
        base_power_dbm: ArrayLike | None = None,
        base_height_m: ArrayLike | None = None,
        cellular_users: ArrayLike | None = None,
        cellular_noise_dbm: ArrayLike | None = None,
        cellular_height_m: ArrayLike | None = None,
        cellular_names: Sequence[object] | None = None,
    ) -> "Network":
        """A network of devices at known positions. It holds no matrix of gains, so it may be very large.

        Parameters
        ----------
        xy : array_like, shape (devices, 2)
            The devices' positions, in metres.
        channel : PowerLaw, ITU1411 or callable
            The path gain. A function of your own takes an array of distances in metres and returns the linear gain
            at each. It must give the same gain whenever it is asked for the same distance.
        power_dbm : float or array_like, shape (devices,)
            The transmit power, in dBm.
        noise_dbm : float or array_like, shape (devices,)
            The noise at each receiver, in dBm. Minus infinity means no noise.
        links : array_like, shape (links, 2), optional
            The (sender, receiver) rows that may be used, as device numbers. By default any two devices may pair.
        direct_gain_db : float, default 0
            An antenna gain in dB, which is added to the wanted signals of devices and not to their interference.
        height_m : float or array_like, shape (devices,), optional
            The antennas' heights above the ground, in metres. Every channel then sees the slant distance, and they
            replace the heights of `ITU1411`.
        names : sequence, shape (devices,), optional
            A different name for each device.
        base_station : array_like, shape (2,), optional
            The position in metres of a base station, which always transmits.
        base_power_dbm : float, optional
            Its power in dBm. A base station needs it.
        base_height_m : float, optional
            Its height in metres. It is needed with `height_m`.
        cellular_users : array_like, shape (users, 2), optional
            The positions in metres of the users that listen to the base station, and must be protected.
        cellular_noise_dbm : float or array_like, shape (users,), optional
            The noise of their links, in dBm. By default it is `noise_dbm`.
        cellular_height_m : float or array_like, shape (users,), optional
            Their heights in metres. They are needed with `height_m`.
        cellular_names : sequence, shape (users,), optional
            A different name for each of them.

        Returns
        -------
        Network

        Raises
        ------
        ValueError
            If a shape or a value is wrong, or `channel` draws random numbers.

        Examples
        --------
        >>> import d2dopt as d2d
        >>> d2d.Network.from_devices(
        ...     [(100, 0), (110, 5), (-90, 40)], channel=d2d.PowerLaw(3), power_dbm=10, noise_dbm=-100,
        ...     base_station=(0, 0), base_power_dbm=30, cellular_users=[(40, 25)],
        ... )
        Network(3 devices, free pairing, 1 cellular users)
        """
        user_noise = first_given(cellular_noise_dbm, noise_dbm)
        told = Told(base_station, base_power_dbm, cellular_users, user_noise, cellular_names)
        heights = height_m, cellular_height_m, base_height_m
        paths, cellular = cells.from_positions(checks.points("xy", xy), model_of(channel), heights, told)
        network = cls._assemble(paths, cellular, power_dbm, noise_dbm, links, direct_gain_db, names)
        paths.try_out(network.devices, network.links)
        return network

    @classmethod
    def from_pairs(
        cls,
        tx_xy: ArrayLike,
        rx_xy: ArrayLike,
        *,
        channel: Channel,
        power_dbm: ArrayLike,
        noise_dbm: ArrayLike,
        height_m: ArrayLike | None = None,
        **options: Any,
    ) -> "Network":
        """A network of ``N`` given links at known positions. Link ``i`` is from device ``i`` to device ``N + i``.

        Parameters
        ----------
        tx_xy, rx_xy : array_like, shape (N, 2)
            The positions of each link's sender and receiver, in metres.
        channel : PowerLaw, ITU1411 or callable
            The path gain, as in `from_devices`.
        power_dbm, noise_dbm : float or array_like, shape (N,) or (2 N,)
            The transmit power and the noise in dBm: one for all, one per link, or one per device.
        height_m : float or array_like, shape (N,) or (2 N,), optional
            The antennas' heights above the ground, in metres.
        **options
            Any other argument of `from_devices` but `links`: `direct_gain_db`, `names` (one per device), and those
            of the base station and the cellular users.

        Returns
        -------
        Network

        Raises
        ------
        ValueError
            As `from_devices` does.

        Examples
        --------
        >>> import d2dopt as d2d
        >>> tx, rx = [(0, 0), (200, 0)], [(20, 0), (200, 30)]
        >>> d2d.Network.from_pairs(tx, rx, channel=d2d.ITU1411(), power_dbm=20, noise_dbm=-100).links.tolist()
        [[0, 2], [1, 3]]
        """
        pairs = len(xy := both_ends(tx_xy, rx_xy)) // 2
        return cls.from_devices(
            xy,
            channel=channel,
            power_dbm=for_both_ends("power_dbm", power_dbm, pairs),
            noise_dbm=for_both_ends("noise_dbm", noise_dbm, pairs),
            links=IN_PAIRS,
            height_m=None if height_m is None else for_both_ends("height_m", height_m, pairs),
            **options,
        )

    @classmethod
    def from_device_gains(
        cls,
        gain: ArrayLike,
        *,
        power_dbm: ArrayLike,
        noise_dbm: ArrayLike,
        links: ArrayLike | None = None,
        xy: ArrayLike | None = None,
        **options: Any,
    ) -> "Network":
        """A network of devices whose gains were measured, or computed elsewhere.

        Parameters
        ----------
        gain : array_like, shape (devices, devices)
            The linear power gains as ``gain[receiver, transmitter]``, not in dB. The diagonal is ignored.
        power_dbm, noise_dbm : float or array_like, shape (devices,)
            The transmit power and the noise, in dBm. A noise of minus infinity means none.
        links : array_like, shape (links, 2), optional
            The (sender, receiver) rows that may be used. By default any two devices may pair.
        xy : array_like, shape (devices, 2), optional
            The devices' positions in metres, for maps and for methods that need them. They change no gain.
        **options
            The linear gains of a cell: `base_gain`, shape (devices,), from the base station to each device;
            `cellular_gain`, shape (users, devices), from each device to each cellular user; and `cellular_base_gain`,
            shape (users,), from the station to each user. Also, as in `from_devices`: `base_power_dbm`,
            `cellular_noise_dbm`, `direct_gain_db`, `names`, `cellular_names`, and the positions `base_station` and
            `cellular_users`.

        Returns
        -------
        Network

        Raises
        ------
        ValueError
            If a shape is wrong, or a gain is negative or not finite.

        Examples
        --------
        >>> import d2dopt as d2d
        >>> gain = [[0, 1e-6, 1e-9], [1e-6, 0, 1e-8], [1e-9, 1e-8, 0]]
        >>> d2d.Network.from_device_gains(gain, power_dbm=0, noise_dbm=-100, names=["a", "b", "c"])
        Network(3 devices, free pairing, 0 cellular users)
        """
        matrix = square_gain(gain)
        np.fill_diagonal(matrix, 0.0)
        return cls._from_gains(matrix, 0, xy, power_dbm, noise_dbm, links, **options)

    @classmethod
    def from_link_gains(
        cls,
        gain: ArrayLike,
        *,
        power_dbm: ArrayLike,
        noise_dbm: ArrayLike,
        tx_xy: ArrayLike | None = None,
        rx_xy: ArrayLike | None = None,
        **options: Any,
    ) -> "Network":
        """A network of ``N`` given links with known gains. Link ``i`` is from device ``i`` to device ``N + i``.

        Parameters
        ----------
        gain : array_like, shape (N, N)
            ``gain[i, j]`` is the linear power gain from link ``j``'s sender to link ``i``'s receiver, so the wanted
            gains are on the diagonal.
        power_dbm, noise_dbm : float or array_like, shape (N,) or (2 N,)
            The transmit power and the noise in dBm: one for all, one per link, or one per device.
        tx_xy, rx_xy : array_like, shape (N, 2), optional
            The positions of the senders and the receivers in metres, for maps and for methods that need them.
        **options
            As in `from_device_gains`, with links in place of devices: `base_gain` is to each link's receiver, and
            `cellular_gain` from each link's sender. `names` are still one per device.

        Returns
        -------
        Network

        Raises
        ------
        ValueError
            If a shape is wrong, or a gain is negative or not finite.

        Examples
        --------
        >>> import d2dopt as d2d
        >>> network = d2d.Network.from_link_gains([[1e-6, 1e-9], [2e-9, 1e-6]], power_dbm=10, noise_dbm=-100)
        >>> network.links.tolist()
        [[0, 2], [1, 3]]
        """
        pairs = len(matrix := square_gain(gain))
        if (tx_xy is None) != (rx_xy is None):
            raise ValueError("tx_xy and rx_xy must be given together")
        xy = options.pop("xy", None) if tx_xy is None or rx_xy is None else both_ends(tx_xy, rx_xy)
        power, noise = for_both_ends("power_dbm", power_dbm, pairs), for_both_ends("noise_dbm", noise_dbm, pairs)
        options["cellular_noise_dbm"] = first_given(options.get("cellular_noise_dbm"), noise_dbm)
        return cls._from_gains(matrix, pairs, xy, power, noise, IN_PAIRS, **options)

    @classmethod
    def _from_gains(
        cls,
        matrix: np.ndarray,
        first_receiver: int,
        xy: ArrayLike | None,
        power_dbm: ArrayLike,
        noise_dbm: ArrayLike,
        links: ArrayLike | None,
        *,
        direct_gain_db: float = 0.0,
        names: Sequence[object] | None = None,
        base_gain: ArrayLike | None = None,
        cellular_gain: ArrayLike | None = None,
        cellular_base_gain: ArrayLike | None = None,
        base_station: ArrayLike | None = None,
        base_power_dbm: ArrayLike | None = None,
        cellular_users: ArrayLike | None = None,
        cellular_noise_dbm: ArrayLike | None = None,
        cellular_names: Sequence[object] | None = None,
    ) -> "Network":
        user_noise = first_given(cellular_noise_dbm, noise_dbm)
        told = Told(base_station, base_power_dbm, cellular_users, user_noise, cellular_names)
        gains = base_gain, cellular_gain, cellular_base_gain
        cellular = cells.from_gains(len(matrix), 2 if first_receiver else 1, gains, told)
        paths = Measured(linear_gain(matrix), first_receiver, None if xy is None else checks.points("xy", xy))
        if paths.xy is not None and len(paths.xy) != cellular.devices:
            raise ValueError(f"the gains are for {cellular.devices} devices, but there are {len(paths.xy)} positions")
        freeze(paths.gain, paths.xy)
        return cls._assemble(paths, cellular, power_dbm, noise_dbm, links, direct_gain_db, names)

    @classmethod
    def _assemble(
        cls,
        paths: Paths,
        cellular: Cellular,
        power_dbm: ArrayLike,
        noise_dbm: ArrayLike,
        links: ArrayLike | None,
        direct_gain_db: float,
        names: Sequence[object] | None,
    ) -> "Network":
        devices = checks.whole("the number of devices", cellular.devices, at_most=MAX_DEVICES)
        power_w = watts_each("power_dbm", power_dbm, devices, "device")
        noise_w = watts_each("noise_dbm", noise_dbm, devices, "device", noise=True)
        rows = None if links is None else checked_links(links, devices)
        freeze(power_w, noise_w, rows)
        direct_gain = 10 ** (checks.number("direct_gain_db", direct_gain_db, at_least=-300, at_most=300) / 10)
        return cls(
            paths, power_w, noise_w, cellular, rows, direct_gain, checked_names("names", names, devices, "device")
        )

    @property
    def devices(self) -> int:
        """The number of devices, without the base stations and the cellular users."""
        return len(self.power_w)

    @property
    def xy(self) -> np.ndarray | None:
        """The devices' positions in metres, shape (devices, 2), or ``None`` if they are not known."""
        return None if (xy := self.paths.xy) is None else xy[: len(self.power_w)]

    @property
    def background_w(self) -> np.ndarray:
        """What each device hears with every link off, in watts, shape (devices,): noise and the cellular senders."""
        heard_w = self.cellular.at_devices_w
        return self.noise_w + (heard_w[:, 0] if heard_w.shape[1] == 1 else heard_w.sum(axis=1))

    def signal_w(self, links: np.ndarray) -> np.ndarray:
        """The wanted power at the receiver of each link: transmit power times path gain times `direct_gain`.

        Parameters
        ----------
        links : ndarray of int, shape (links, 2)
            Rows of (sender, receiver), as device numbers.

        Returns
        -------
        ndarray, shape (links,)
            The powers, in watts.

        Examples
        --------
        >>> import d2dopt as d2d
        >>> network = d2d.Network.from_link_gains([[0.5, 0.125], [0.25, 1]], power_dbm=30, noise_dbm=-100)
        >>> network.signal_w(network.links).tolist()
        [0.5, 1.0]
        """
        return self.paths.along(links) * self.power_w[links[:, 0]] * self.direct_gain

    def received_w(self, receivers: np.ndarray, senders: np.ndarray) -> np.ndarray:
        """The power of each sender as interference at each receiver: transmit power times path gain.

        Parameters
        ----------
        receivers, senders : ndarray of int, shape (R,) and (S,)
            Device numbers.

        Returns
        -------
        ndarray, shape (R, S)
            The powers, in watts. That of a device at itself is finite and has no meaning.

        Examples
        --------
        >>> import d2dopt as d2d
        >>> network = d2d.Network.from_link_gains([[0.5, 0.125], [0.25, 1]], power_dbm=30, noise_dbm=-100)
        >>> network.received_w(network.links[:, 1], network.links[:, 0]).tolist()
        [[0.5, 0.125], [0.25, 1.0]]
        """
        power = self.paths.between(receivers, senders)
        power *= self.power_w[senders]
        return power

    def name(self, device: int) -> str:
        """The name of a device.

        Parameters
        ----------
        device : int
            Its number, from 0.

        Returns
        -------
        str
            Its name, or its number as text in a network without names.

        Examples
        --------
        >>> import d2dopt as d2d
        >>> d2d.Network.from_link_gains([[1]], power_dbm=0, noise_dbm=-100, names=["roof", "yard"]).name(1)
        'yard'
        """
        return str(device) if self.names is None else self.names[device]

    def link(self, sender: object, receiver: object) -> tuple[int, int]:
        """The row of device numbers for a link that is known by its ends' names.

        Parameters
        ----------
        sender, receiver : str
            The names of two devices.

        Returns
        -------
        tuple of int
            Their numbers, as (sender, receiver).

        Raises
        ------
        ValueError
            If no device has one of the names.

        Examples
        --------
        >>> import d2dopt as d2d
        >>> d2d.Network.from_link_gains([[1]], power_dbm=0, noise_dbm=-100, names=["roof", "yard"]).link("roof", "yard")
        (0, 1)
        """
        try:
            return self._numbers[str(sender)], self._numbers[str(receiver)]
        except KeyError as error:
            raise ValueError(f"no device is named {error}") from None

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {self.name(device): device for device in range(self.devices)}

    def link_name(self, link: ArrayLike) -> str:
        """A link as text, for messages.

        Parameters
        ----------
        link : array_like of int, shape (2,)
            The numbers of its sender and its receiver.

        Returns
        -------
        str
            Their names, joined by an arrow.

        Examples
        --------
        >>> import d2dopt as d2d
        >>> d2d.Network.from_link_gains([[1]], power_dbm=0, noise_dbm=-100, names=["roof", "yard"]).link_name((0, 1))
        'roof -> yard'
        """
        return " -> ".join(self.name(device) for device in np.asarray(link).tolist())

    def __repr__(self) -> str:
        pairing = "free pairing" if self.links is None else f"{len(self.links)} links"
        return f"Network({self.devices} devices, {pairing}, {self.cellular.users} cellular users)"
