"""The base station, which always transmits, and the cellular users that it serves."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.radio.channels import checked_heights, gain_at, gain_at_heights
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
    user_names: tuple[str, ...] | None = None

    def user_name(self, user: int) -> str:
        return str(user) if self.user_names is None else self.user_names[user]


def cell_from_positions(
    paths: Geometry,
    base_station: ArrayLike | None,
    base_power_dbm: float | None,
    cellular_users: ArrayLike | None,
    noise_dbm: ArrayLike,
    base_height_m: ArrayLike | None,
    cellular_height_m: ArrayLike | None,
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
    to_base, to_users = distances(base[None], np.concatenate([paths.xy, users]))[0], distances(users, paths.xy)
    channel, height = paths.channel, paths.height
    if height is None:
        if base_height_m is not None or cellular_height_m is not None:
            raise ValueError("base_height_m and cellular_height_m need the devices' heights too: pass height_m")
        base_gain, user_gain = gain_at(channel, to_base), gain_at(channel, to_users)
    else:
        if base_height_m is None or (cellular_height_m is None and len(users)):
            raise ValueError("with height_m, a base station needs base_height_m and its users cellular_height_m")
        base_height = checked_heights("base_height_m", base_height_m, channel, 1, "base station")
        user_height = np.empty(0)
        if cellular_height_m is not None:
            user_height = checked_heights("cellular_height_m", cellular_height_m, channel, len(users), "cellular user")
        base_gain = gain_at_heights(channel, to_base, np.concatenate([height, user_height]), base_height)
        user_gain = gain_at_heights(channel, to_users, user_height[:, None], height)
    from_base = power_w * base_gain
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
