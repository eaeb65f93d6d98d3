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
RADIOS = {
    "power_dbm": one("dBm", "Each device's transmit power."),
    "power_dbm_each": many("dBm", "In place of `power_dbm`: one per device."),
    "noise_dbm": one("dBm", "The noise at each receiver, and by default at each cellular user."),
    "noise_dbm_each": many("dBm", "In place of `noise_dbm`: one per device."),
    "cellular_noise_dbm": one("dBm", "The noise at each cellular user."),
    "cellular_noise_dbm_each": many("dBm", "In place of `cellular_noise_dbm`: one per cellular user."),
    "direct_gain_db": one("dB", "Antenna gain, added to wanted signals only."),
    "base_x": one("m", "The base station's x coordinate."),
    "base_y": one("m", "The base station's y coordinate."),
    "base_power_dbm": one("dBm", "The base station's power. It always transmits."),
    "given_tx": many("", "If only given links may be used, the sender of each.", dtype="int32"),
    "given_rx": many("", "The receiver of each given link.", dtype="int32"),
    "height_m": many("m", "Each device's antenna height. The channel then sees the slant distance."),
    "base_height_m": one("m", "The base station's antenna height."),
    "cellular_height_m": many("m", "Each cellular user's antenna height."),
    "device_name": many("", "Each device's name.", dtype="string"),
    "cellular_name": many("", "Each cellular user's name.", "string"),
    # The channel.
    "channel": one("", "`power_law`, `itu1411`, `device_gains` or `link_gains`.", dtype="string"),
    "channel_rules": one(
        "",
        "2 where it matters: a `power_law` with a loss never exceeds a gain of 1, and `itu1411` sees the slant "
        "distance. Where it is null, the gain is not capped and `itu1411` sees the distance along the ground.",
    ),
    "exponent": one("", "`power_law`: the gain is `max(d, 0.01 m) ** -exponent`, less `loss_at_1m_db`."),
    "loss_at_1m_db": one("dB", "`power_law`: the loss at 1 m."),
    "frequency_hz": one("Hz", "`itu1411`: the carrier frequency."),
    "tx_height_m": one("m", "`itu1411`: the height of a sender's antenna."),
    "rx_height_m": one("m", "`itu1411`: the height of a receiver's antenna."),
    "gain": many("linear", "`device_gains`, `link_gains`: the [receiver, transmitter] matrix, row after row."),
    "base_gain": many("linear", "Where the channel does not give it: from the base station to each device."),
    "cellular_base_gain": many("linear", "From the base station to each cellular user."),
    "base_received_w": many("W", "Format version 1, for `base_gain`: the base station's power at each device."),
    "cellular_received_w": many("W", "Format version 1: the base station's power at each cellular user."),
    "cellular_gain": many("linear", "The [cellular user, device] matrix of gains, row after row."),
}

NOTES = """\
A column that does not apply to a row is null there. Received power is transmit power times gain, in watts, and `P` dBm
is `10 ** (P / 10) / 1000` W. Where `N` links are given without `given_tx`, link `i` joins devices `i` and `N + i`.

The `itu1411` loss in dB at `d` metres, held flat below 1 m, is `|20 log10(w^2 / (8 pi h1 h2))| + 6 + s log10(d / R)`,
with wavelength `w`, antenna heights `h1` and `h2`, `R = 4 h1 h2 / w`, and `s` = 20 up to `R` and 40 beyond."""
