"""Every column that a dataset can have: its type, and what the dataset card says of it."""

from typing import NamedTuple

FORMAT_VERSION = 1
MAX_LINKS, MIN_AGE = "max-links", "min-age"


class Column(NamedTuple):
    dtype: str  # Arrow's name for the type of a value, or of each entry of a list.
    is_list: bool
    unit: str
    meaning: str
    only: str | None = None  # The one problem that has this column.


def _one(unit: str, meaning: str, only: str | None = None, dtype: str = "float64") -> Column:
    return Column(dtype, False, unit, meaning, only)


def _list(unit: str, meaning: str, only: str | None = None, dtype: str = "float64") -> Column:
    return Column(dtype, True, unit, meaning, only)


_PER_LINK = "one per given link, or under free pairing a [receiver, transmitter] matrix, row after row"

COLUMNS = {
    "instance": _one("", "The row's number, from 0. With the seed, it fixes the row.", dtype="int64"),
    "objective": _one("", "The label's value. Null if the instance is infeasible."),
    "bound": _one("", "No solution does better than this. Null without a proof."),
    "status": _one("", "`optimal` if proved; else `feasible`, `time_limit` or `infeasible`.", dtype="string"),
    # The layout and the label.
    "device_x": _list("m", "Each device's x coordinate. Devices are numbered from 0."),
    "device_y": _list("m", "Each device's y coordinate."),
    "cellular_x": _list("m", "Each cellular user's x coordinate.", MAX_LINKS),
    "cellular_y": _list("m", "Each cellular user's y coordinate.", MAX_LINKS),
    "link_tx": _list("", "Label: the sender of each active link.", MAX_LINKS, "int32"),
    "link_rx": _list("", "Label: the receiver of each active link.", MAX_LINKS, "int32"),
    "tx_x": _list("m", "The x coordinate of each link's sender.", MIN_AGE),
    "tx_y": _list("m", "The y coordinate of each link's sender.", MIN_AGE),
    "rx_x": _list("m", "The x coordinate of each link's receiver.", MIN_AGE),
    "rx_y": _list("m", "The y coordinate of each link's receiver.", MIN_AGE),
    "probability": _list("", "Label: each link's chance of sending when it holds a packet.", MIN_AGE),
    # The problem.
    "sinr_db": _one("dB", "The SINR that a link needs."),
    "sinr_db_each": _list("dB", f"In place of `sinr_db`: {_PER_LINK}."),
    "cellular_sinr_db": _one("dB", "The SINR that a cellular user needs.", MAX_LINKS),
    "cellular_sinr_db_each": _list("dB", "In place of `cellular_sinr_db`: one per cellular user.", MAX_LINKS),
    "margin_db": _one("dB", "Added to every threshold.", MAX_LINKS),
    "max_outage": _one("", "If set, the highest chance of missing a threshold under Rayleigh fading.", MAX_LINKS),
    "arrival_rate": _one("1/slot", "The chance of a new packet at each sender.", MIN_AGE),
    "age_weight": _one("", "The weight of age, against throughput, in the objective.", MIN_AGE),
    "weights": _one("", "The weight of every link, if it was given."),
    "weights_each": _list("", f"In place of `weights`: {_PER_LINK}."),
    "required_tx": _list("", "The sender of each link that must be on.", MAX_LINKS, "int32"),
    "required_rx": _list("", "The receiver of each link that must be on.", MAX_LINKS, "int32"),
    # The radios.
    "power_dbm": _one("dBm", "Each device's transmit power."),
    "power_dbm_each": _list("dBm", "In place of `power_dbm`: one per device."),
    "noise_dbm": _one("dBm", "The noise at each receiver, and by default at each cellular user."),
    "noise_dbm_each": _list("dBm", "In place of `noise_dbm`: one per device."),
    "cellular_noise_dbm": _one("dBm", "The noise at each cellular user.", MAX_LINKS),
    "cellular_noise_dbm_each": _list("dBm", "In place of `cellular_noise_dbm`: one per cellular user.", MAX_LINKS),
    "direct_gain_db": _one("dB", "Antenna gain, added to wanted signals only."),
    "base_x": _one("m", "The base station's x coordinate."),
    "base_y": _one("m", "The base station's y coordinate."),
    "base_power_dbm": _one("dBm", "The base station's power. It always transmits."),
    "given_tx": _list("", "If only given links may be used, the sender of each.", dtype="int32"),
    "given_rx": _list("", "The receiver of each given link.", dtype="int32"),
    "height_m": _list("m", "Each device's antenna height. A power law then sees the slant distance."),
    "device_name": _list("", "Each device's name.", dtype="string"),
    "cellular_name": _list("", "Each cellular user's name.", MAX_LINKS, "string"),
    # The channel.
    "channel": _one("", "`power_law`, `itu1411`, `device_gains` or `link_gains`.", dtype="string"),
    "exponent": _one("", "`power_law`: the gain is `max(d, 0.01 m) ** -exponent`, less `loss_at_1m_db`."),
    "loss_at_1m_db": _one("dB", "`power_law`: the loss at 1 m."),
    "frequency_hz": _one("Hz", "`itu1411`: the carrier frequency."),
    "tx_height_m": _one("m", "`itu1411`: the height of a sender's antenna."),
    "rx_height_m": _one("m", "`itu1411`: the height of a receiver's antenna."),
    "gain": _list("linear", "`device_gains`, `link_gains`: the [receiver, transmitter] matrix, row after row."),
    "base_received_w": _list("W", "In place of `base_power_dbm`: the base station's power at each device."),
    "cellular_received_w": _list("W", "The base station's power at each cellular user.", MAX_LINKS),
    "cellular_gain": _list("linear", "The [cellular user, device] matrix of gains, row after row.", MAX_LINKS),
    # How a built-in scenario was drawn. Rebuilding needs none of these.
    "devices": _one("", "The number of devices.", MAX_LINKS, "int64"),
    "cellular_users": _one("", "The number of cellular users.", MAX_LINKS, "int64"),
    "radius_m": _one("m", "The radius of the disc in which all lie.", MAX_LINKS),
    "links": _one("", "The number of links.", MIN_AGE, "int64"),
    "side_m": _one("m", "The side of the square in which all lie.", MIN_AGE),
    "shortest_m": _one("m", "The least length of a link.", MIN_AGE),
    "longest_m": _one("m", "The greatest length of a link.", MIN_AGE),
    "split": _one("", "`train` (80%), `validation` or `test` (10% each), from `instance` alone.", dtype="string"),
}

SCENARIO_COLUMNS = ("devices", "cellular_users", "radius_m", "links", "side_m", "shortest_m", "longest_m")
