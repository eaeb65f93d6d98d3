"""Random networks. The defaults are the two papers' settings."""

import math

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.radio.cellular import MAX_CELLULAR_USERS
from d2dopt.radio.channels import ITU1411, Channel, PowerLaw
from d2dopt.radio.network import MAX_DEVICES, Network

Seed = int | np.random.Generator | None

_CELL_CHANNEL, _PAIR_CHANNEL = PowerLaw(exponent=3), ITU1411()
_PAIR_NOISE_DBM = -169 + 10 * math.log10(5e6)


def random_cell(
    devices: int = 100,
    seed: Seed = None,
    *,
    radius_m: float = 250.0,
    cellular_users: int = 1,
    channel: Channel = _CELL_CHANNEL,
    power_dbm: ArrayLike = 10.0,
    base_power_dbm: float | None = 30.0,
    noise_dbm: ArrayLike = -100.0,
) -> Network:
    """A random cell: devices that may pair freely and cellular users, uniform in a disc around a base station.

    The defaults are the setting of the MaxL paper.

    Parameters
    ----------
    devices : int, default 100
        The number of devices.
    seed : int or numpy.random.Generator, optional
        The source of the positions. Without one, each call gives another network.
    radius_m : float, default 250
        The radius of the cell, in metres.
    cellular_users : int, default 1
        The number of users that listen to the base station, and must be protected.
    channel : PowerLaw, ITU1411 or callable, default PowerLaw(3)
        The path gain, as in `Network.from_devices`.
    power_dbm : float or array_like, shape (devices,), default 10
        The devices' transmit power, in dBm.
    base_power_dbm : float or None, default 30
        The base station's power, in dBm. ``None``, with ``cellular_users=0``, leaves the station out.
    noise_dbm : float, default -100
        The noise at every receiver, in dBm.

    Returns
    -------
    Network

    Raises
    ------
    ValueError
        If a count or a length is out of range.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> d2d.random_cell(60, seed=0, cellular_users=3)
    Network(60 devices, free pairing, 3 cellular users)
    """
    devices = checks.whole("devices", devices, at_most=MAX_DEVICES)
    cellular_users = checks.whole("cellular_users", cellular_users, at_most=MAX_CELLULAR_USERS)
    radius_m = checks.number("radius_m", radius_m, above=0)
    rng = _generator(seed)
    area, turn = np.concatenate([rng.random((2, devices)), rng.random((2, cellular_users))], axis=1)
    xy = _offsets(radius_m * np.sqrt(area), 2 * np.pi * turn)
    return Network.from_devices(
        xy[:devices],
        channel=channel,
        power_dbm=power_dbm,
        noise_dbm=noise_dbm,
        base_station=None if base_power_dbm is None else (0.0, 0.0),
        base_power_dbm=base_power_dbm,
        cellular_users=xy[devices:],
    )


def random_pairs(
    links: int = 100,
    seed: Seed = None,
    *,
    side_m: float = 500.0,
    shortest_m: float = 2.0,
    longest_m: float = 65.0,
    channel: Channel = _PAIR_CHANNEL,
    power_dbm: ArrayLike = 40.0,
    noise_dbm: ArrayLike = _PAIR_NOISE_DBM,
    direct_gain_db: float = 2.5,
) -> Network:
    """Random given links: senders uniform in a square, each with its receiver nearby and inside the square.

    Link ``i`` is from device ``i`` to device ``links + i``. The defaults are the setting of the AoI paper.

    Parameters
    ----------
    links : int, default 100
        The number of links.
    seed : int or numpy.random.Generator, optional
        The source of the positions. Without one, each call gives another network.
    side_m : float, default 500
        The side of the square, in metres.
    shortest_m, longest_m : float, default 2 and 65
        A link's length is drawn uniformly between these, in metres, and again if its receiver falls outside.
    channel : PowerLaw, ITU1411 or callable, default ITU1411()
        The path gain, as in `Network.from_devices`.
    power_dbm : float or array_like, shape (links,), default 40
        The transmit power, in dBm.
    noise_dbm : float or array_like, shape (links,), default -102.01
        The noise at each receiver, in dBm. The default is -169 dBm/Hz over 5 MHz.
    direct_gain_db : float, default 2.5
        An antenna gain in dB, which is added to wanted signals only.

    Returns
    -------
    Network

    Raises
    ------
    ValueError
        If a count or a length is out of range.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> d2d.random_pairs(50, seed=0, side_m=300)
    Network(100 devices, 50 links, 0 cellular users)
    """
    links = checks.whole("links", links, at_most=MAX_DEVICES // 2)
    side_m = checks.number("side_m", side_m, above=0)
    # From the centre of the square, a longer link might never land inside.
    shortest_m = checks.number("shortest_m (at most half of side_m)", shortest_m, at_least=0, at_most=side_m / 2)
    longest_m = min(checks.number("longest_m", longest_m, at_least=shortest_m), side_m * math.sqrt(2))
    rng = _generator(seed)
    tx, rx = rng.uniform(0, side_m, (links, 2)), np.empty((links, 2))
    pending = np.arange(links)
    while len(pending):
        length, angle = rng.uniform(shortest_m, longest_m, len(pending)), rng.uniform(0, 2 * np.pi, len(pending))
        rx[pending] = placed = tx[pending] + _offsets(length, angle)
        pending = pending[((placed < 0) | (placed > side_m)).any(axis=1)]
    return Network.from_pairs(
        tx, rx, channel=channel, power_dbm=power_dbm, noise_dbm=noise_dbm, direct_gain_db=direct_gain_db
    )


def _generator(seed: Seed) -> np.random.Generator:
    if seed is not None and not isinstance(seed, np.random.Generator):
        seed = checks.whole("seed", seed)
    return np.random.default_rng(seed)


def _offsets(length: np.ndarray, angle: np.ndarray) -> np.ndarray:
    return (length * np.array([np.cos(angle), np.sin(angle)])).T
