"""The columns that hold a network, and what the dataset card says of them."""

from d2dopt.datasets.columns import many, one

BY_LINK = {
    "tx_x": many("m", "The x coordinate of each link's sender."),
    "tx_y": many("m", "The y coordinate of each link's sender."),
    "rx_x": many("m", "The x coordinate of each link's receiver."),
    "rx_y": many("m", "The y coordinate of each link's receiver."),
}
LAYOUT = {
    "device_x": many("m", "Each device's x coordinate. Devices are numbered from 0."),
    "device_y": many("m", "Each device's y coordinate."),
    "cellular_x": many("m", "Each cellular user's x coordinate."),
    "cellular_y": many("m", "Each cellular user's y coordinate."),
    **BY_LINK,
}
_CHANNEL = {
    "exponent": one("", "`power_law`: the gain is `max(d, 0.01 m) ** -exponent`, less `loss_at_1m_db`."),
    "loss_at_1m_db": one("dB", "`power_law`: the loss at 1 m."),
    "frequency_hz": one("Hz", "`itu1411`, `tr38901`: the carrier frequency."),
    "tx_height_m": one("m", "`itu1411`: the height of a sender's antenna."),
    "rx_height_m": one("m", "`itu1411`: the height of a receiver's antenna."),
    "environment": one("", "`tr38901`: `UMi`, `UMa`, `InH` or `InH-mixed`.", "string"),
    "line_of_sight": one("", "`tr38901`: whether every path is in sight, or none. If null, it is drawn.", "bool"),
    "channel_shadowing": one("", "`tr38901`: whether it draws its shadowing.", "bool"),
    "channel_seed": one("", "`tr38901`: with the radios' numbers and positions, it fixes the draws.", "int64"),
}
RADIOS = {
    "power_dbm": one("dBm", "Each device's transmit power."),
    "power_dbm_each": many("dBm", "In place of `power_dbm`: one per device."),
    "noise_dbm": one("dBm", "The noise at each receiver, and by default at each cellular user."),
    "noise_dbm_each": many("dBm", "In place of `noise_dbm`: one per device."),
    "cellular_noise_dbm": one("dBm", "The noise at the listener of each cellular link."),
    "cellular_noise_dbm_each": many("dBm", "In place of `cellular_noise_dbm`: one per cellular user."),
    "direct_gain_db": one("dB", "Antenna gain, added to wanted signals only."),
    "base_x": one("m", "The base station's x coordinate."),
    "base_x_each": many("m", "In place of `base_x`: one per base station. Stations are numbered from 0."),
    "base_y": one("m", "The base station's y coordinate."),
    "base_y_each": many("m", "In place of `base_y`: one per base station."),
    "base_power_dbm": one("dBm", "Each base station's power. On the downlink they always transmit."),
    "base_power_dbm_each": many("dBm", "In place of `base_power_dbm`: one per base station."),
    "uplink": one("", "If true, the cellular users always transmit and their stations listen.", "bool"),
    "cellular_power_dbm": one("dBm", "Each cellular user's power on the uplink."),
    "cellular_power_dbm_each": many("dBm", "In place of `cellular_power_dbm`: one per cellular user."),
    "given_tx": many("", "If only given links may be used, the sender of each.", dtype="int32"),
    "given_rx": many("", "The receiver of each given link.", dtype="int32"),
    "height_m": many("m", "Each device's antenna height. The channel then sees the slant distance."),
    "base_height_m": one("m", "The base station's antenna height."),
    "base_height_m_each": many("m", "In place of `base_height_m`: one per base station."),
    "cellular_height_m": many("m", "Each cellular user's antenna height."),
    "device_name": many("", "Each device's name.", dtype="string"),
    "cellular_name": many("", "Each cellular user's name.", "string"),
    "radio_channels": one("", "The number of radio channels, if there are several. Stations send on all.", "int64"),
    "radio_channel_label": many("", "The radio channels' labels, unless they count from 0.", "int32"),
    "radio_channel_name": many("", "Their labels if those are text. Other columns then hold positions.", "string"),
    "cellular_channel": many("", "The radio channel of each cellular user.", "int32"),
    "separate_gains": one("", "If true, each matrix of gains is given for one radio channel after another.", "bool"),
    # The channel.
    "channel": one("", "`power_law`, `itu1411`, `tr38901`, `device_gains` or `link_gains`.", dtype="string"),
    "channel_rules": one(
        "",
        "2 where it matters: a `power_law` with a loss never exceeds a gain of 1, and `itu1411` sees the slant "
        "distance. Where it is null, the gain is not capped and `itu1411` sees the distance along the ground.",
    ),
    **_CHANNEL,
    "base_channel": one("", "The channel of the paths to and from base stations, if they have their own.", "string"),
    **{f"base_{name}": kind._replace(meaning=f"`{name}` of `base_channel`.") for name, kind in _CHANNEL.items()},
    "gain": many(
        "linear",
        "`device_gains`, `link_gains`: the [receiver, transmitter] matrix, row after row, "
        "before any `shadowing_db` or `fading`.",
    ),
    "signal_gain": many("linear", "Like `gain`, for wanted signals. `gain` is then that of interference."),
    "base_gain": many("linear", "Where no channel gives it: the [device, base station] matrix of gains."),
    "cellular_base_gain": many("linear", "The [cellular user, base station] matrix of gains."),
    "base_received_w": many("W", "Format version 1, for `base_gain`: the base station's power at each device."),
    "cellular_received_w": many("W", "Format version 1: the base station's power at each cellular user."),
    "cellular_gain": many("linear", "The [cellular user, device] matrix of gains, row after row."),
    # What is drawn on top of those gains.
    "shadowing_db": one("dB", "The standard deviation of the log-normal shadowing."),
    "correlation_m": one("m", "The shadowing's decorrelation distance. If null, the paths are independent."),
    "shadowing_seed": one("", "It fixes each path's shadowing.", "int64"),
    "fading": one("", "The fast fading: `rayleigh` or `rician`.", "string"),
    "rician_k_db": one("dB", "`rician`: the power of the steady part over that of the scattered part."),
    "fading_seed": one("", "It fixes each path's fast fading.", "int64"),
    "shadowing_per_channel": one("", "If true, each radio channel has its own shadowing.", "bool"),
    "fading_per_channel": one("", "If true, each radio channel has its own fast fading.", "bool"),
}
DRAWN = {
    "drawn_gain": many(
        "linear",
        "The gains with all draws, row after row: [receiving link, sending link] with `direct_gain_db` on the "
        "diagonal, or under free pairing [receiver, transmitter] without it. Every `drawn_` matrix is given for "
        "one radio channel after another.",
    ),
    "drawn_base_gain": many("linear", "The [device, base station] gains with all draws."),
    "drawn_cellular_base_gain": many("linear", "The [cellular user, base station] gains with all draws."),
    "drawn_cellular_gain": many("linear", "The [cellular user, device] gains with all draws."),
    "serving_station": many("", "The base station of each cellular user.", "int32"),
}
