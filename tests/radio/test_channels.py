import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest

import d2dopt as d2d

RADIO = {"power_dbm": 10, "noise_dbm": -100}
# Written in format version 1, with the gains that its release gave them. Never write them again.
OLD_RULES = Path(__file__).with_name("old_rules")


def all_gains(network):
    devices = np.arange(network.devices)
    return network.paths.between(devices, devices) * (1 - np.eye(network.devices))


def itu_gain(ground, first, second, frequency=2.4e9):
    wavelength, slant = 299_792_458 / frequency, max(1, math.hypot(ground, first - second))
    knee = 4 * first * second / wavelength
    at_knee = abs(20 * math.log10(wavelength**2 / (8 * math.pi * first * second))) + 6
    return 10 ** (-(at_knee + (20 if slant <= knee else 40) * math.log10(slant / knee)) / 10)


@pytest.mark.parametrize("ground", [0, 3, 40, 5_000])
def test_itu_sees_the_slant_distance_under_every_kind_of_mast(ground):
    xy, link, right = (
        [(0, 0), (ground, 0)],
        np.array([[0, 1]]),
        pytest.approx(itu_gain(ground, 30, 1.5), rel=1e-12, abs=0),
    )
    assert d2d.ITU1411(2.4e9, 30, 1.5)(ground) == right
    for settings in ({"channel": d2d.ITU1411(2.4e9, 30, 1.5)}, {"channel": d2d.ITU1411(), "height_m": [30, 1.5]}):
        network = d2d.Network.from_devices(xy, **settings, **RADIO)
        assert (network.paths.along(link)[0], all_gains(network)[1, 0]) == (right, right)
    cell = {"base_station": xy[0], "base_power_dbm": 30, "cellular_users": xy[1:], "base_height_m": 30}
    cellular = d2d.Network.from_devices(
        xy, channel=d2d.ITU1411(), height_m=[30, 1.5], cellular_height_m=1.5, **cell, **RADIO
    ).cellular
    assert (cellular.at_devices_w[1, 0], cellular.signal_w[0], cellular.gain[0, 0]) == (right, right, right)


@pytest.mark.parametrize("channel", [d2d.ITU1411(2.4e9, 30, 1.5), d2d.PowerLaw(3, 20), d2d.PowerLaw(3.5, 20)], ids=str)
def test_ages_rest_on_the_same_gains(channel):
    tx, rx = np.random.default_rng(0).uniform(0, 0.5, (2, 5, 2))
    gain = channel(np.linalg.norm(rx[:, None] - tx, axis=2))
    networks = d2d.Network.from_pairs(tx, rx, channel=channel, **RADIO), d2d.Network.from_link_gains(gain, **RADIO)
    placed, measured = (d2d.Policy(d2d.MinAge(network), 0.3).age for network in networks)
    assert placed == pytest.approx(measured, rel=1e-12)


@pytest.mark.parametrize("frequency_hz", [2.4, 2_400, 169e6, 101e9])
def test_itu_refuses_frequencies_outside_the_recommendation(frequency_hz):
    with pytest.raises(ValueError, match="from 300e6 to 100e9"):
        d2d.ITU1411(frequency_hz)


def test_a_stated_loss_never_delivers_more_than_was_sent():
    xy = np.column_stack([np.append(0, np.append(0, np.geomspace(1e-4, 3, 40))), np.zeros(42)])
    laws = [d2d.PowerLaw(*law) for law in itertools.product((1.7, 2, 3, 4), (0.5, 7, 31, 40, 100))]
    for channel in [*laws, d2d.ITU1411(300e6, 0.01, 0.01), d2d.ITU1411(300e6)]:
        for height_m in (None, 1):
            network = d2d.Network.from_devices(xy, channel=channel, height_m=height_m, **RADIO)
            assert all_gains(network).max() <= 1
    assert d2d.PowerLaw(3, 40)([0, 0.1]) == pytest.approx([1, 0.1])
    assert d2d.PowerLaw(3)(0.1) == pytest.approx(1_000)


def shadowed(draw):
    return lambda distance: distance**-3.0 * draw(distance)


def drifting():
    calls = itertools.count()
    return shadowed(lambda d: 1 + 1e-3 * next(calls))


class NoisyLaw(d2d.PowerLaw):
    def __call__(self, distance):
        return super().__call__(distance) * RNG.random(np.shape(distance))


RNG = np.random.default_rng(0)
UNREPEATABLE = {
    "shadowing": shadowed(lambda d: RNG.lognormal(size=d.shape)),
    "one draw a call": shadowed(lambda d: RNG.random()),
    "seeded anew": shadowed(lambda d: np.random.default_rng(1).lognormal(size=d.shape)),
    "seeded by length": shadowed(lambda d: np.random.default_rng(d.size).random()),
    "stateful": drifting(),
    "seldom blocked": shadowed(lambda d: np.where(RNG.random(d.shape) < 0.002, 0.01, 1)),
    "only far away": shadowed(lambda d: np.where(d > 400, RNG.random(d.shape), 1)),
    "only close by": shadowed(lambda d: np.where(d < 1, RNG.random(d.shape), 1)),
    "only in a band": shadowed(lambda d: np.where(abs(d - 40) < 1, RNG.random(d.shape), 1)),
    "relative to the others": shadowed(lambda d: d.mean()),
    "subclass": NoisyLaw(),
}


@pytest.mark.parametrize("channel", UNREPEATABLE.values(), ids=UNREPEATABLE)
@pytest.mark.parametrize(
    ("scenario", "size"), [(d2d.random_pairs, 20), (d2d.random_cell, 30), (d2d.random_cell, 9_000)]
)
def test_a_channel_with_two_gains_for_one_distance_is_refused_when_the_network_is_built(channel, scenario, size):
    with pytest.raises(ValueError, match=r"draws random numbers.*network.faded.*from_link_gains"):
        scenario(size, 0, channel=channel)


def test_a_channel_that_changes_later_is_refused_then():
    exponent = [3.0]
    network = d2d.random_pairs(5, 0, channel=lambda distance: distance ** -exponent[0])
    exponent[0] = 3.5
    with pytest.raises(ValueError, match="keeps state"):
        network.signal_w(network.links)


def tabulated(distance):
    if (distance < 1).any() or (distance > 800).any():
        raise LookupError("outside the table")
    return np.interp(distance, [1, 800], [1e-3, 1e-9])


@pytest.mark.parametrize(
    "channel",
    [
        tabulated,
        lambda d: d.astype(np.float32) ** -3.5,
        lambda d: np.power(d, -3, out=d),
        np.vectorize(lambda d: d**-2),
    ],
)
def test_repeatable_channels_are_taken(channel):
    network = d2d.random_pairs(10, 0, channel=channel, direct_gain_db=0)
    length = np.linalg.norm(network.xy[:10] - network.xy[10:], axis=1)
    assert network.signal_w(network.links) == pytest.approx(10 * channel(length), rel=1e-6, abs=0)


def test_old_datasets_keep_the_gains_that_they_were_labelled_on(tmp_path):
    """Masts, frequencies of 169 MHz and 200 GHz, and devices on one spot; also when they are stored once more."""
    old = [problem for problem, _ in d2d.datasets.verify(OLD_RULES / "dataset")]
    copies = d2d.datasets.generate(lambda rng, instance: old[instance], tmp_path, count=len(old), workers=0)
    for problems in (old, [problem for problem, _ in copies]):
        for problem, right in zip(problems, json.loads((OLD_RULES / "gains.json").read_text()), strict=True):
            cellular = problem.network.cellular
            parts = all_gains(problem.network), cellular.at_devices_w.sum(axis=1), cellular.signal_w, cellular.gain
            assert np.concatenate([part.ravel() for part in parts]) == pytest.approx(right, rel=1e-14, abs=0)
