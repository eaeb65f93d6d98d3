"""Random networks. The defaults are the two papers' settings."""

import math

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.radio.cell import MAX_CELLULAR_USERS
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
    """Devices that may pair freely and cellular users, uniform in a disc around the base station.

    ``base_power_dbm=None`` with ``cellular_users=0`` leaves the base station out.
    """
    devices = checks.whole("devices", devices, at_most=MAX_DEVICES)
    cellular_users = checks.whole("cellular_users", cellular_users, at_most=MAX_CELLULAR_USERS)
    radius_m = checks.number("radius_m", radius_m, above=0)
    rng = _generator(seed)

    def in_disc(count: int) -> np.ndarray:
        return _offsets(radius_m * np.sqrt(rng.random(count)), 2 * np.pi * rng.random(count))

    return Network.from_devices(
        in_disc(devices),
        channel=channel,
        power_dbm=power_dbm,
        noise_dbm=noise_dbm,
        base_station=None if base_power_dbm is None else (0.0, 0.0),
        base_power_dbm=base_power_dbm,
        cellular_users=in_disc(cellular_users),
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
    """Transmitters uniform in a square, each receiver `shortest_m` to `longest_m` away and inside the square.

    The default noise is -169 dBm/Hz over 5 MHz.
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
    return np.column_stack([length * np.cos(angle), length * np.sin(angle)])
