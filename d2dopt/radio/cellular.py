"""Cellular links: each is a sender that is always on, and a listener to protect."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.radio.arguments import checked_names, freeze, watts_each
from d2dopt.radio.channels import Model, checked_heights
from d2dopt.radio.paths import Geometry, Measured, Paths

MAX_CELLULAR_USERS = 1_000


@dataclass(frozen=True, eq=False)
class Cellular:
    """The base stations and their users, with one cellular link for each user.

    The stations are the senders that are always on, and the users listen. Each user is served by its strongest
    station. The links of one cell are orthogonal, so only the senders of other cells interfere at a listener. A
    network without a base station has no senders and no links, and the arrays have those shapes.

    Attributes
    ----------
    power_w : ndarray, shape (senders,)
        The power of each sender that is always on, in watts.
    noise_w : ndarray, shape (users,)
        The noise at each link's listener, in watts.
    station_xy, user_xy : ndarray, shape (stations, 2) and (users, 2), or None
        The positions in metres, if they are known.
    user_names : tuple of str, or None
        The users' names, if they were given.
    serving : ndarray, shape (users,)
        The station of each user.
    signal_w : ndarray, shape (users,)
        The wanted power at each link's listener, in watts.
    interference_w : ndarray, shape (users, senders)
        The power of each sender of another cell at each link's listener, in watts, and zero for its own cell.
    at_devices_w : ndarray, shape (devices, senders)
        The power of each sender at each device, in watts. Each fades on its own, so they are kept apart.
    gain : ndarray, shape (users, devices)
        The linear gain from each device to each link's listener.
    """

    devices: int
    station_paths: Paths  # Those with a station at one end.
    user_paths: Paths  # Those between a user and a device.
    power_w: np.ndarray
    noise_w: np.ndarray
    station_xy: np.ndarray | None = None
    user_xy: np.ndarray | None = None
    user_names: tuple[str, ...] | None = None

    serving: np.ndarray = field(init=False)
    signal_w: np.ndarray = field(init=False)
    interference_w: np.ndarray = field(init=False)
    at_devices_w: np.ndarray = field(init=False)
    gain: np.ndarray = field(init=False)

    uplink = False

    def __post_init__(self) -> None:
        devices, users = self.devices, self.users
        if self.stations:
            radios, links = np.arange(devices + users + self.stations), np.arange(users)
            heard_w = self.station_paths.between(radios[: devices + users], radios[devices + users :]) * self.power_w
            at_devices_w, at_users_w = heard_w[:devices], heard_w[devices:]
            signal_w = at_users_w[links, serving := at_users_w.argmax(axis=1)]
            at_users_w[links, serving] = 0.0
            gain = self.user_paths.between(radios[devices : devices + users], radios[:devices])
        else:
            serving, signal_w, at_users_w = np.empty(0, np.int64), np.empty(0), np.empty((0, 0))
            at_devices_w, gain = np.empty((devices, 0)), np.empty((0, devices))
        vars(self).update(
            serving=serving, signal_w=signal_w, interference_w=at_users_w, at_devices_w=at_devices_w, gain=gain
        )
        freeze(*vars(self).values())

    @property
    def stations(self) -> int:
        """The number of base stations."""
        return len(self.power_w)

    @property
    def users(self) -> int:
        """The number of cellular users, which is that of the cellular links."""
        return len(self.noise_w)

    def user_name(self, user: int) -> str:
        """The name of the cellular user numbered `user`, or that number as text."""
        return str(user) if self.user_names is None else self.user_names[user]


class Told(NamedTuple):
    """The constructors' arguments about the cells that do not depend on where the gains come from."""

    base_station: ArrayLike | None
    base_power_dbm: ArrayLike | None
    cellular_users: ArrayLike | None
    noise_dbm: ArrayLike
    names: Sequence[object] | None

    def positions(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Those of the stations and of the users."""
        users = None if self.cellular_users is None else checks.points("cellular_users", self.cellular_users)
        if self.base_station is None:
            return None, users
        base = checks.finite("base_station", self.base_station)
        if base.shape != (2,):
            raise ValueError(f"base_station must be one (x, y) in metres, got shape {base.shape}")
        return base[None], users

    def radios(self, name: str, stations: int, users: int) -> dict[str, Any]:
        """The powers, the noise and the names. `name` is the argument that says whether there are stations."""
        checks.whole("the number of cellular users", users, at_most=MAX_CELLULAR_USERS)
        if (stations == 0) != (self.base_power_dbm is None):
            raise ValueError(f"{name} and base_power_dbm must be given together")
        if users and not stations:
            raise ValueError(f"cellular users need a base station to listen to: pass {name} and base_power_dbm")
        power_w = noise_w = np.empty(0)
        if self.base_power_dbm is not None:
            power_w = watts_each("base_power_dbm", self.base_power_dbm, stations, "base station")
        if users:
            name = "cellular_noise_dbm (noise_dbm unless given)"
            noise_w = watts_each(name, self.noise_dbm, users, "cellular user", noise=True)
        names = checked_names("cellular_names", self.names, users, "cellular user")
        return {"power_w": power_w, "noise_w": noise_w, "user_names": names}


def from_positions(
    xy: np.ndarray, channel: Model, heights: tuple[ArrayLike | None, ...], told: Told
) -> tuple[Geometry, Cellular]:
    """The paths of all radios, and the cells. `heights` are those of the devices, the users and the stations."""
    station_xy, user_xy = told.positions()
    places = [np.empty((0, 2)) if one is None else one for one in (xy, user_xy, station_xy)]
    radios = told.radios("base_station", len(places[2]), len(places[1]))
    paths = Geometry(np.concatenate(places), channel, _heights(heights, places, channel))
    freeze(paths.xy, paths.height)
    user_xy = None if station_xy is None else places[1]
    return paths, Cellular(len(xy), paths, paths, station_xy=station_xy, user_xy=user_xy, **radios)


def from_gains(size: int, copies: int, gains: tuple[ArrayLike | None, ...], told: Told) -> Cellular:
    """Cells from `base_gain`, `cellular_gain` and `cellular_base_gain`, each device's serving for `copies` of it."""
    base_gain, cellular_gain, cellular_base_gain = gains
    if (cellular_gain is None) != (cellular_base_gain is None):
        raise ValueError("cellular_gain and cellular_base_gain must be given together")
    user_gain, user_base_gain, station_gain = np.empty((0, size)), np.empty(0), np.empty((0, 0))
    if cellular_gain is not None and cellular_base_gain is not None:
        user_gain = np.atleast_2d(checks.non_negative("cellular_gain", cellular_gain))
        if user_gain.shape[1:] != (size,):
            raise ValueError(f"cellular_gain must have shape (users, {size}), got {user_gain.shape}")
        user_base_gain = checks.non_negative("cellular_base_gain", cellular_base_gain)
        user_base_gain = checks.one_each("cellular_base_gain", user_base_gain, len(user_gain), "cellular user")
    if base_gain is not None:
        gain = checks.one_each("base_gain", checks.non_negative("base_gain", base_gain), size, "row of gain")
        station_gain = np.concatenate([*[gain] * copies, user_base_gain])[:, None]
    devices, users, stations = size * copies, len(user_gain), station_gain.shape[1]
    radios, (station_xy, user_xy) = told.radios("base_gain", stations, users), told.positions()
    for name, xy, count in (("base_station", station_xy, stations), ("cellular_users", user_xy, users)):
        if xy is not None and len(xy) != count:
            raise ValueError(f"{name} has {len(xy)} positions, but the gains are for {count}")
    if station_xy is not None and not users:
        user_xy = np.empty((0, 2))
    station_paths = Measured(station_gain, first_sender=devices + users)
    user_paths = Measured(np.concatenate([user_gain] * copies, axis=1), first_receiver=devices)
    return Cellular(devices, station_paths, user_paths, station_xy=station_xy, user_xy=user_xy, **radios)


def _heights(heights: tuple[ArrayLike | None, ...], places: list[np.ndarray], channel: Model) -> np.ndarray | None:
    if heights[0] is None:
        if len(places[2]) and (heights[1] is not None or heights[2] is not None):
            raise ValueError("base_height_m and cellular_height_m need the devices' heights too: pass height_m")
        return None
    checked = []
    kinds = ("height_m", "device"), ("cellular_height_m", "cellular user"), ("base_height_m", "base station")
    for (name, each), height, xy in zip(kinds, heights, places, strict=True):
        if height is None and len(xy):
            raise ValueError("with height_m, a base station needs base_height_m and its users cellular_height_m")
        checked.append(np.empty(0) if height is None else checked_heights(name, height, channel, len(xy), each))
    return np.concatenate(checked)
