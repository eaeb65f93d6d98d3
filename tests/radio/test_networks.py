import numpy as np
import pytest

import d2dopt as d2d

RADIO = {"power_dbm": 10, "noise_dbm": -100}
PLACED = {"channel": d2d.PowerLaw(3), **RADIO}
XY = [(0, 0), (30, 40), (0, 100)]


def decibels(ratio):
    return 10 * np.log10(ratio)


def all_gains(network):
    devices = np.arange(network.devices)
    return network.paths.between(devices, devices)


def test_channels_give_the_published_losses():
    assert -decibels(d2d.ITU1411()([10, 65, 100, 500])) == pytest.approx([60.031, 76.290, 82.879, 110.838], abs=1e-3)
    assert -decibels(d2d.PowerLaw(3.5, loss_at_1m_db=40)([1, 100])) == pytest.approx([40, 110])
    assert d2d.ITU1411()(0.0) == d2d.ITU1411()(1.0)
    assert d2d.PowerLaw()(0.0) == pytest.approx(1e6)


def test_heights_are_the_antennas_of_itu_and_give_slant_distance_otherwise():
    cell = {"base_station": (500, 0), "base_power_dbm": 30, "cellular_users": [(500, 300)]}
    heights = {"height_m": [2, 10, 1], "base_height_m": 25, "cellular_height_m": 1.5}
    itu = d2d.Network.from_devices(
        [(0, 300), (900, 300), (500, 400)], channel=d2d.ITU1411(), **RADIO, **cell, **heights
    )
    assert itu.signal_w(np.array([[0, 1]])) == pytest.approx(0.01 * d2d.ITU1411(2.4e9, 2, 10)(900), rel=1e-12, abs=0)
    assert itu.cellular.at_devices_w[2, 0] == pytest.approx(d2d.ITU1411(2.4e9, 25, 1)(400), rel=1e-12, abs=0)
    assert itu.cellular.gain[0, 0] == pytest.approx(d2d.ITU1411(2.4e9, 2, 1.5)(500), rel=1e-12, abs=0)
    for channel in (d2d.PowerLaw(3), lambda distance: distance**-3.0):
        slant = d2d.Network.from_devices(XY, channel=channel, **RADIO, height_m=[0, 120, 0])
        assert all_gains(slant)[1, 0] == pytest.approx(130.0**-3, rel=1e-12, abs=0)


@pytest.mark.parametrize("channel", [d2d.PowerLaw(3, 30), d2d.ITU1411(), lambda distance: 1e-3 * distance**-3.0])
@pytest.mark.parametrize("height_m", [None, np.linspace(0.5, 30, 60)])
def test_candidates_are_exactly_the_links_that_work_alone(channel, height_m):
    xy = np.random.default_rng(0).uniform(0, 3_000, (60, 2))
    network = d2d.Network.from_devices(xy, channel=channel, **RADIO, height_m=height_m)
    works = (decibels(all_gains(network)).T + 110 >= 10) & ~np.eye(60, dtype=bool)
    assert 0 < works.sum() < 60 * 59
    assert d2d.MaxLinks(network).candidates.tolist() == np.argwhere(works).tolist()


def test_the_four_constructors_agree():
    tx, rx = np.random.default_rng(1).uniform(0, 100, (2, 4, 2))
    xy, links, power = np.vstack([tx, rx]), [(i, 4 + i) for i in range(4)], np.array([0, 3, 6, 9])
    gain = np.maximum(np.linalg.norm(xy[:, None] - xy, axis=2), 1) ** -3.0
    by_pair, by_device = ({"power_dbm": dbm, "noise_dbm": -100} for dbm in (power, np.tile(power, 2)))
    for network in (
        d2d.Network.from_devices(xy, channel=d2d.PowerLaw(3), links=links, **by_device),
        d2d.Network.from_pairs(tx, rx, channel=d2d.PowerLaw(3), **by_pair),
        d2d.Network.from_device_gains(gain, links=links, **by_device),
        d2d.Network.from_link_gains(gain[4:, :4], **by_pair),
    ):
        expected = gain[4:, :4] * 10 ** (power / 10) / 1e3
        assert network.links.tolist() == list(map(list, links))
        np.testing.assert_allclose(network.received_w(np.arange(4, 8), np.arange(4)), expected)
        np.testing.assert_allclose(network.signal_w(network.links), expected.diagonal())


def test_scenarios_follow_the_papers():
    cell = d2d.random_cell(4_000, seed=0)
    radius = np.hypot(*cell.xy.T)
    assert radius.max() <= 250
    assert (radius < 125).mean() == pytest.approx(0.25, abs=0.03)
    np.testing.assert_allclose(cell.cellular.at_devices_w[:, 0], radius**-3.0)
    pairs = d2d.random_pairs(2_000, seed=0)
    length = np.hypot(*(pairs.xy[:2_000] - pairs.xy[2_000:]).T)
    assert 2 <= length.min() < length.max() <= 65
    assert 0 <= pairs.xy.min() < pairs.xy.max() <= 500
    assert decibels(pairs.noise_w[0] * 1e3) == pytest.approx(-102.01, abs=0.01)
    np.testing.assert_allclose(pairs.signal_w(pairs.links), 10 * 10**0.25 * d2d.ITU1411()(length))
    assert np.array_equal(pairs.xy, d2d.random_pairs(2_000, seed=0).xy)


def test_a_network_is_out_of_reach_of_later_edits():
    gain = np.ones((2, 2))
    network = d2d.Network.from_link_gains(gain, **RADIO)
    gain[:] = np.nan
    assert network.signal_w(network.links) == pytest.approx(0.01)


@pytest.mark.parametrize("build", [d2d.Network.from_link_gains, d2d.Network.from_device_gains])
@pytest.mark.parametrize(
    ("gain", "message"),
    [
        ([[1, np.nan], [1, 1]], r"gain\[0, 1\] is nan"),
        ([[1, 1], [-70, 1]], "linear, not dB"),
        ([[1, np.inf], [1, 1]], "finite"),
        ([[1, 1, 1], [1, 1, 1]], "square"),
        ([[1j, 1], [1, 1]], "real numbers"),
    ],
)
def test_bad_gains(build, gain, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build(gain, **RADIO)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"xy": [(0, 0, 0)]}, r"rows of \(x, y\)"),
        ({"xy": [(0, np.nan)]}, "finite"),
        ({"channel": 3}, "channel must be"),
        ({"channel": lambda distance: -distance}, "zero or more"),
        ({"channel": lambda distance: 1.0}, "one gain per distance"),
        ({"power_dbm": [1, 2]}, "one value per device"),
        ({"noise_dbm": np.nan}, "noise_dbm"),
        ({"links": [(0, 3)]}, "device numbers"),
        ({"links": [(1, 1)]}, "two devices"),
        ({"links": [(0, 1), (0, 1)]}, "twice"),
        ({"names": "aab"}, "'a' is repeated"),
        ({"base_station": (0, 0)}, "together"),
        ({"cellular_users": [(0, 0)]}, "need a base station"),
        ({"channel": d2d.ITU1411(), "height_m": [1, 0, 1]}, "at least 0.01 m"),
        ({"height_m": 2, "base_station": (0, 0), "base_power_dbm": 30}, "base_height_m"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        all_gains(d2d.Network.from_devices(**{"xy": XY, **PLACED} | change))


def test_a_network_keeps_what_it_was_told_and_cannot_be_edited():
    cell = {"base_station": (5, 5), "base_power_dbm": 30, "cellular_users": [(9, 8)], "cellular_names": ["phone"]}
    placed = d2d.Network.from_devices(XY, **PLACED, **cell, cellular_noise_dbm=-90)
    gains = {"base_gain": placed.cellular.at_devices_w[:, 0], "cellular_gain": placed.cellular.gain}
    measured = d2d.Network.from_device_gains(
        all_gains(placed), xy=XY, **RADIO, **cell, **gains, cellular_base_gain=5.0**-3, cellular_noise_dbm=-90
    )
    for network in (placed, measured):
        cellular = network.cellular
        assert (cellular.station_xy.tolist(), cellular.user_xy.tolist()) == ([[5, 5]], [[9, 8]])
        assert [*cellular.power_w, *cellular.noise_w, *cellular.signal_w] == pytest.approx(
            [1, 1e-12, 0.008], rel=1e-12, abs=0
        )
        assert network.background_w[0] == pytest.approx(1e-13 + 50**-1.5)
        assert (cellular.user_name(0), network.xy.tolist()) == ("phone", list(map(list, XY)))
        for array in (network.xy, network.power_w, network.noise_w, cellular.gain, cellular.at_devices_w):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 1


def test_minus_infinity_is_no_noise():
    network = d2d.random_cell(3, seed=0, noise_dbm=-np.inf)
    assert [*network.noise_w, *network.cellular.noise_w] == [0, 0, 0, 0]
    assert d2d.Network.from_link_gains(np.eye(2), power_dbm=0, noise_dbm=[-np.inf, 30]).noise_w.tolist() == [0, 1, 0, 1]
