"""The base station, which always transmits, and the cellular users that it serves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.radio.channels import gain_at
from d2dopt.radio.paths import Geometry, distances

MAX_CELLULAR_USERS = 1_000


class Cell(NamedTuple):
    """Without a base station the interference is zero and there are no users."""

    interference_w: np.ndarray  # The base station's power at each device.
    user_signal_w: np.ndarray  # Its power at each cellular user.
    user_noise_w: np.ndarray
    user_gain: np.ndarray  # [user, device]
    base_xy: np.ndarray | None = None
    user_xy: np.ndarray | None = None


def cell_from_positions(
    paths: Geometry,
    base_station: ArrayLike | None,
    base_power_dbm: float | None,
    cellular_users: ArrayLike | None,
    noise_dbm: ArrayLike,
) -> Cell:
    devices = len(paths.xy)
    users = np.empty((0, 2)) if cellular_users is None else checks.points("cellular_users", cellular_users)
    power_w = _base_power_w("base_station", base_station, base_power_dbm, len(users))
    if base_station is None:
        return _no_cell(devices)
    base = checks.finite("base_station", base_station)
    if base.shape != (2,):
        raise ValueError(f"base_station must be one (x, y) in metres, got shape {base.shape}")
    noise_w = _user_noise_w(noise_dbm, len(users))
    from_base = power_w * gain_at(paths.channel, distances(base[None], np.concatenate([paths.xy, users]))[0])
    user_gain = gain_at(paths.channel, distances(users, paths.xy))
    return Cell(from_base[:devices], from_base[devices:], noise_w, user_gain, base, users)


def cell_from_gains(
    size: int,
    base_gain: ArrayLike | None,
    base_power_dbm: float | None,
    cellular_gain: ArrayLike | None,
    cellular_base_gain: ArrayLike | None,
    noise_dbm: ArrayLike,
) -> Cell:
    if (cellular_gain is None) != (cellular_base_gain is None):
        raise ValueError("cellular_gain and cellular_base_gain must be given together")
    user_gain, user_base_gain = np.empty((0, size)), np.empty(0)
    if cellular_gain is not None and cellular_base_gain is not None:
        user_gain = np.atleast_2d(checks.non_negative("cellular_gain", cellular_gain))
        if user_gain.shape[1:] != (size,):
            raise ValueError(f"cellular_gain must have shape (users, {size}), got {user_gain.shape}")
        user_base_gain = checks.non_negative("cellular_base_gain", cellular_base_gain)
        user_base_gain = checks.one_each("cellular_base_gain", user_base_gain, len(user_gain), "cellular user")
    power_w = _base_power_w("base_gain", base_gain, base_power_dbm, len(user_gain))
    if base_gain is None:
        return _no_cell(size)
    gain = checks.one_each("base_gain", checks.non_negative("base_gain", base_gain), size, "row of gain")
    return Cell(power_w * gain, power_w * user_base_gain, _user_noise_w(noise_dbm, len(user_gain)), user_gain)


def _no_cell(devices: int) -> Cell:
    return Cell(np.zeros(devices), np.empty(0), np.empty(0), np.empty((0, devices)))


def _base_power_w(name: str, base: ArrayLike | None, base_power_dbm: float | None, users: int) -> float:
    if (base is None) != (base_power_dbm is None):
        raise ValueError(f"{name} and base_power_dbm must be given together")
    if base_power_dbm is None:
        if users:
            raise ValueError(f"cellular users need a base station to listen to: pass {name} and base_power_dbm")
        return 0.0
    return float(checks.watts("base_power_dbm", checks.number("base_power_dbm", base_power_dbm)))


def _user_noise_w(noise_dbm: ArrayLike, users: int) -> np.ndarray:
    if not checks.whole("the number of cellular users", users, at_most=MAX_CELLULAR_USERS):
        return np.empty(0)
    name = "cellular_noise_dbm (noise_dbm unless given)"
    return checks.one_each(name, checks.watts(name, noise_dbm), users, "cellular user")
