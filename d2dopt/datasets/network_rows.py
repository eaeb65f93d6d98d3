"""A network as the columns of one row, and back. A column that does not apply is left out."""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.radio.cell import Cell
from d2dopt.radio.channels import ITU1411, PowerLaw
from d2dopt.radio.network import Network
from d2dopt.radio.paths import Geometry, Measured, distances

Row = dict[str, Any]

MAX_MATRIX_DEVICES = 5_000  # 200 MB a row.
CHANNELS: dict[type, str] = {PowerLaw: "power_law", ITU1411: "itu1411"}
_CHANNEL_TYPES = {name: (kind, [field.name for field in fields(kind)]) for kind, name in CHANNELS.items()}


def layout_columns(network: Network, as_pairs: bool) -> Row:
    """The positions and the given links. With `as_pairs`, positions are listed link by link."""
    row: Row = {}
    xy, links, cell = network.xy, network.links, network.cell
    if as_pairs and links is not None:
        count = len(links)
        in_order = network.devices == 2 * count and links.tobytes("F") == np.arange(2 * count).tobytes()
        if xy is not None:
            tx, rx = (xy[:count], xy[count:]) if in_order else xy[links.T]
            row = {"tx_x": tx[:, 0], "tx_y": tx[:, 1], "rx_x": rx[:, 0], "rx_y": rx[:, 1]}
            if in_order:
                xy = links = None  # Pair i is devices i and N + i, so the columns above say it all.
    else:
        users = np.empty((0, 2)) if cell.user_xy is None else cell.user_xy
        row = {"cellular_x": users[:, 0], "cellular_y": users[:, 1]}
    if xy is not None:
        row["device_x"], row["device_y"] = xy[:, 0], xy[:, 1]
    if links is not None:
        row["given_tx"], row["given_rx"] = links[:, 0], links[:, 1]
    if cell.base_xy is not None:
        row["base_x"], row["base_y"] = cell.base_xy.tolist()
    return row


def channel_columns(channel: Any) -> Row:
    return {"channel": CHANNELS[type(channel)], **vars(channel)}


def radio_columns(network: Network) -> Row:
    """All but the layout, recovered from the network. A channel of the user's own is stored as its gains."""
    paths, cell = network.paths, network.cell
    row = one_or_each("power_dbm", _dbm(network.power_w)) | one_or_each("noise_dbm", _dbm(network.noise_w))
    row["direct_gain_db"] = _decibels(network.direct_gain)
    row["device_name"], row["cellular_name"] = network.names, cell.user_names
    if len(cell.user_noise_w):
        row |= one_or_each("cellular_noise_dbm", _dbm(cell.user_noise_w))
    if isinstance(paths, Geometry):
        row["height_m"] = paths.height
    if isinstance(paths, Geometry) and type(paths.channel) in CHANNELS:
        row |= channel_columns(paths.channel)
        if (power_w := _base_power_w(paths, cell)) is not None:
            return row | {"base_power_dbm": _decibels(1e3 * power_w)}
    else:
        row["channel"] = "link_gains" if isinstance(paths, Measured) and paths.first_receiver else "device_gains"
        row["gain"] = gain_matrix(network).flatten()
    if cell.base_xy is not None or cell.interference_w.any() or len(cell.user_gain):
        row["base_received_w"] = cell.interference_w
    if len(cell.user_gain):
        row["cellular_received_w"], row["cellular_gain"] = cell.user_signal_w, cell.user_gain.ravel()
    return row


def gain_matrix(network: Network) -> np.ndarray:
    paths = network.paths
    size = len(paths.gain) if isinstance(paths, Measured) else network.devices
    checks.whole("the size of a gain matrix that is stored in each row", size, at_most=MAX_MATRIX_DEVICES)
    if isinstance(paths, Measured):
        return paths.gain
    gain = paths.between(np.arange(size), np.arange(size))
    np.fill_diagonal(gain, 0.0)
    return gain


def network_from(row: Row) -> Network:
    xy, links = paired(row, "device_x", "device_y"), paired(row, "given_tx", "given_rx")
    if links is None and "tx_x" in row:
        xy = np.column_stack([np.concatenate([row[f"tx_{axis}"], row[f"rx_{axis}"]]) for axis in "xy"])
        links = np.arange(len(xy)).reshape(2, -1).T
    radios: Row = {name: either(row, name) for name in ("power_dbm", "noise_dbm")} | {"names": row.get("device_name")}
    base, users = paired(row, "base_x", "base_y"), paired(row, "cellular_x", "cellular_y")
    user_noise = either(row, "cellular_noise_dbm")

    if row["channel"] in _CHANNEL_TYPES:
        kind, names = _CHANNEL_TYPES[row["channel"]]
        if base is not None and "base_power_dbm" in row:
            radios |= {"base_station": base[0], "base_power_dbm": row["base_power_dbm"], "cellular_users": users}
        network = Network.from_devices(
            np.asarray(xy),
            channel=kind(*(row[name] for name in names)),
            links=links,
            direct_gain_db=row.get("direct_gain_db", 0.0),
            cellular_noise_dbm=user_noise,
            height_m=row.get("height_m"),
            **radios,
        )
    else:
        gain = square(row["gain"])
        if row["channel"] == "link_gains":
            network = Network.from_link_gains(gain, **radios)
        else:
            network = Network.from_device_gains(gain, links=links, **radios)
        assert isinstance(network.paths, Measured)
        network = replace(network, paths=replace(network.paths, xy=xy), direct_gain=10 ** (row["direct_gain_db"] / 10))

    cell = network.cell
    if "base_received_w" in row:
        signal_w = np.array(row.get("cellular_received_w", ()))
        noise_w = np.full(len(signal_w), 0.0 if user_noise is None else checks.watts("cellular_noise_dbm", user_noise))
        user_gain = np.array(row.get("cellular_gain", ())).reshape(len(signal_w), network.devices)
        cell = Cell(np.array(row["base_received_w"]), signal_w, noise_w, user_gain)
        if base is not None:
            cell = cell._replace(base_xy=base[0], user_xy=np.empty((0, 2)) if users is None else users)
        elif users is not None and len(users):
            cell = cell._replace(user_xy=users)
    if "cellular_name" in row:
        cell = cell._replace(user_names=tuple(row["cellular_name"]))
    return network if cell is network.cell else replace(network, cell=cell)


def one_or_each(name: str, value: ArrayLike | None) -> Row:
    """A scalar goes in the column `name`, and an array in ``name_each``."""
    if value is None:
        return {}
    array = np.array(value, dtype=np.float64)
    return {f"{name}_each": array.ravel()} if array.ndim else {name: array.item()}


def either(row: Row, name: str) -> Any:
    return row.get(name, row.get(f"{name}_each"))


def paired(row: Row, first: str, second: str) -> np.ndarray | None:
    return np.column_stack([row[first], row[second]]) if first in row else None


def square(flat: np.ndarray) -> np.ndarray:
    size = math.isqrt(len(flat))
    return flat.reshape(size, size)


def _base_power_w(paths: Geometry, cell: Cell) -> float | None:
    """The base station's power, if that and the positions give the whole cell. Otherwise its gains must be stored."""
    if cell.base_xy is None or cell.user_xy is None or paths.height is not None or not cell.interference_w.any():
        return None
    places = np.concatenate([paths.xy, cell.user_xy])
    gain = paths.channel(distances(np.concatenate([cell.base_xy[None], cell.user_xy]), places))
    power_w = cell.interference_w[0] / gain[0, 0]
    expected = np.concatenate([power_w * gain[0], gain[1:, : len(paths.xy)].ravel()])
    actual = np.concatenate([cell.interference_w, cell.user_signal_w, cell.user_gain.ravel()])
    return power_w if (abs(actual - expected) <= 1e-13 * expected).all() else None


def _dbm(watts: np.ndarray) -> ArrayLike:
    if len(watts) and (watts == watts[0]).all():
        return _decibels(1e3 * watts[0])
    return 10 * np.log10(1e3 * watts)


def _decibels(ratio: float) -> float:
    """A level that was given as 23 comes back as 23, and not as 22.999999999999996."""
    level = 10 * math.log10(ratio)
    return short if abs((short := round(level, 9)) - level) < 1e-13 else level
