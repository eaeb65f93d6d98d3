"""Networks from what the tables gave and the physics that the user stated. Nothing is assumed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from d2dopt import checks
from d2dopt.files.stations import Role, Stations
from d2dopt.files.survey import Survey
from d2dopt.radio.channels import Channel
from d2dopt.radio.network import Network
from d2dopt.radio.paths import Measured


class Physics(NamedTuple):
    """What holds for the stations whose table does not say."""

    power_dbm: float | None
    noise_dbm: float | None
    base_power_dbm: float | None
    height_m: float | None
    direct_gain_db: float


class _Parts(NamedTuple):
    """The stations by what they are, and the constructors' arguments that do not depend on the source of the gains."""

    devices: np.ndarray
    base: np.ndarray  # One station or none.
    users: np.ndarray
    arguments: dict


def placed_network(stations: Stations, links: np.ndarray | None, channel: Channel, physics: Physics) -> Network:
    devices, base, users, arguments = _split(stations, links, physics)
    xy = np.asarray(stations.xy)
    if stations.height_m is not None or physics.height_m is not None:
        height = np.full(len(xy), np.nan) if stations.height_m is None else stations.height_m
        height = _filled(stations, height, np.ones(len(xy), bool), "height_m", physics.height_m)
        arguments |= {"height_m": height[devices], "cellular_height_m": height[users]}
        arguments["base_height_m"] = height[base[0]] if len(base) else None
    base_xy = xy[base[0]] if len(base) else None
    network = Network.from_devices(
        xy[devices], channel=channel, base_station=base_xy, cellular_users=xy[users], **arguments
    )
    return _finished(network, stations, physics)


def measured_network(stations: Stations, links: np.ndarray | None, gain: np.ndarray, physics: Physics) -> Network:
    """`gain` is between all the stations, as ``[receiver, transmitter]``."""
    devices, base, users, arguments = _split(stations, links, physics)
    if len(base):
        arguments["base_gain"] = gain[devices, base[0]]
        if len(users):
            arguments |= {"cellular_gain": gain[np.ix_(users, devices)], "cellular_base_gain": gain[users, base[0]]}
        gain = gain[np.ix_(devices, devices)]
    network = Network.from_device_gains(gain, **arguments)
    if (xy := stations.xy) is not None and isinstance(network.paths, Measured):
        cell = network.cell._replace(base_xy=xy[base[0]] if len(base) else None, user_xy=xy[users])
        network = replace(network, paths=replace(network.paths, xy=xy[devices]), cell=cell)
    return _finished(network, stations, physics)


def surveyed_network(
    survey: Survey,
    stations: Stations,
    links: np.ndarray,
    physics: Physics,
    missing_dbm: float | None,
    survey_power_dbm: float | None,
) -> Network:
    """The survey has the same stations, in the same order."""
    surveyed = survey.power_dbm
    if survey_power_dbm is not None:
        surveyed = np.where(np.isnan(surveyed), checks.number("survey_power_dbm", survey_power_dbm), surveyed)
    is_base = stations.role == Role.BASE_STATION
    stated = np.where(is_base, np.array(physics.base_power_dbm, float), np.array(physics.power_dbm, float))
    wanted = np.where(np.isnan(stations.power_dbm), stated, stations.power_dbm)
    talks, listens = is_base.copy(), stations.role == Role.CELLULAR_USER
    talks[links[:, 0]] = listens[links[:, 1]] = True
    if (talks & np.isnan(surveyed) & ~np.isnan(wanted)).any():
        raise ValueError(
            f"the readings of {survey.label} already include the power that they were sent at. "
            "To send at another, state the survey's with survey_power_dbm=DBM; to keep it, give no power"
        )
    # Where neither power is known, the reading itself serves as the gain from a sender of 0 dBm.
    surveyed = np.nan_to_num(surveyed)
    stations = replace(stations, power_dbm=np.where(np.isnan(wanted), surveyed, wanted))
    gain = _complete(survey, talks, listens, missing_dbm)
    gain -= surveyed
    gain *= np.log(10) / 10
    return measured_network(stations, links, np.exp(gain, out=gain), physics)


def _complete(survey: Survey, talks: np.ndarray, listens: np.ndarray, missing_dbm: float | None) -> np.ndarray:
    """The survey's matrix with its gaps filled in place. A gap that no schedule could depend on needs no value."""
    rssi = survey.rssi_dbm
    np.fill_diagonal(rssi, -np.inf)
    missing = np.isnan(rssi)
    if missing_dbm is None and (needed := missing & listens[:, None] & talks).any():
        receiver, sender = divmod(int(needed.argmax()), len(rssi))
        raise ValueError(
            f"{survey.label}: {missing.sum()} of the {len(rssi) * (len(rssi) - 1)} ordered pairs have no reading, such "
            f"as {survey.names[sender]} -> {survey.names[receiver]}. An unheard sender still interferes: pass the "
            "level to assume, at or just under the radios' sensitivity, as in missing_dbm=-100"
        )
    silent = missing_dbm is None or missing_dbm == -np.inf
    rssi[missing] = -np.inf if silent else checks.number("missing_dbm", missing_dbm, at_least=-300, at_most=0)
    return rssi


def _split(stations: Stations, links: np.ndarray | None, physics: Physics) -> _Parts:
    is_base, is_user = stations.role == Role.BASE_STATION, stations.role == Role.CELLULAR_USER
    is_device = ~is_base & ~is_user
    devices, base, users = np.flatnonzero(is_device), np.flatnonzero(is_base), np.flatnonzero(is_user)
    if not len(base) and (len(users) or physics.base_power_dbm is not None):
        need = "cellular users need" if len(users) else f"base_power_dbm={physics.base_power_dbm} needs"
        raise ValueError(f"{stations.label}: {need} a row whose role is base station")
    talks, listens = stations.sends, stations.receives
    if links is not None:
        talks, listens = (np.bincount(end, minlength=len(is_device)) > 0 for end in links.T)
    power = _filled(stations, stations.power_dbm, talks, "power_dbm", physics.power_dbm)
    base_power = _filled(stations, stations.power_dbm, is_base, "base_power_dbm", physics.base_power_dbm)
    noise = _filled(stations, stations.noise_dbm, listens | is_user, "noise_dbm", physics.noise_dbm)
    named = stations.names is not None or len(base)
    arguments = {
        "power_dbm": power[devices],
        "noise_dbm": noise[devices],
        "links": None if links is None else (np.cumsum(is_device) - 1)[links],
        "base_power_dbm": base_power[base[0]] if len(base) else None,
        "cellular_noise_dbm": noise[users],
        "names": list(map(stations.name, devices.tolist())) if named else None,
    }
    return _Parts(devices, base, users, arguments)


def _filled(stations: Stations, values: np.ndarray, needed: np.ndarray, name: str, default: float | None) -> np.ndarray:
    """`values` with `default` in each gap. Without one, a gap that is not `needed` takes a value that is never used."""
    gaps = np.isnan(values)
    if default is None and (gaps & needed).any():
        whom = "" if gaps.all() else f" for {stations.name(int((gaps & needed).argmax()))!r}"
        what, unit = name.rsplit("_", 1)
        raise ValueError(f"{stations.label} gives no {what.replace('_', ' ')}{whom}: pass {name}={unit.upper()}")
    return np.where(gaps, 0.0 if default is None else checks.number(name, default), values)


def _finished(network: Network, stations: Stations, physics: Physics) -> Network:
    users = np.flatnonzero(stations.role == Role.CELLULAR_USER).tolist()
    direct_gain_db = checks.number("direct_gain_db", physics.direct_gain_db, at_least=-300, at_most=300)
    cell = network.cell._replace(user_names=tuple(map(stations.name, users)))
    return replace(network, cell=cell, direct_gain=10 ** (direct_gain_db / 10))
