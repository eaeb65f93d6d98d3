import numpy as np
import pytest

import d2dopt as d2d

PAIRS = d2d.random_pairs(30, seed=0)


def test_each_channel_gets_its_own_draws_and_the_first_keeps_those_of_one_channel():
    gains = PAIRS.on_channels(3).faded(8, "rayleigh", seed=1).link_gains()
    assert (gains[0] == PAIRS.faded(8, "rayleigh", seed=1).link_gains()).all()
    assert np.abs(np.corrcoef(np.log(gains / PAIRS.link_gains()).reshape(3, -1)) - np.eye(3)).max() < 0.15
    assert (PAIRS.faded(8, seed=1).on_channels(2).link_gains() == PAIRS.faded(8, seed=1).link_gains()).all()


def test_shadowing_drawn_before_the_channels_stays_common():
    shadowed = PAIRS.faded(8, seed=1)
    network = shadowed.on_channels(["a", "b"]).faded(fading="rician", rician_k_db=60, seed=2)
    gains = network.link_gains()
    assert np.allclose(gains / shadowed.link_gains(), 1, atol=0.02)
    assert (gains[0] != gains[1]).all()
    assert (network.mean.link_gains() == PAIRS.link_gains()).all()


@pytest.mark.parametrize("uplink", [False, True])
def test_a_channel_alone_has_the_sinrs_that_it_has_among_the_others(uplink):
    cells = {"cells": 3, "cellular_users": 7, "uplink": uplink, "shadowing_db": 4}
    network = d2d.random_cell(links=30, seed=0, radio_channels=3, **cells)
    schedule = d2d.solve(d2d.MaxLinks(network, 0, cellular_sinr_db=-10), "greedy").solution
    assert network.cellular_channel.tolist() == [0, 0, 0, 1, 1, 1, 2]
    for channel in range(3):
        on, one = schedule.radio_channel == channel, d2d.MaxLinks(network.on_channel(channel), 0)
        alone = d2d.Schedule(one, schedule.links[on])
        assert on.any()
        assert np.allclose(alone.sinr_db, schedule.sinr_db[on])
        assert np.allclose(alone.outage, schedule.outage[on])
        assert np.allclose(alone.cellular_sinr_db, schedule.cellular_sinr_db[network.cellular_channel == channel])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PAIRS.on_channels(0), "at least 1"),
        (lambda: PAIRS.on_channels([3, 3]), "must differ"),
        (lambda: PAIRS.on_channels(2).on_channels(3), "2 radio channels already"),
        (lambda: PAIRS.on_channels(2).on_channel("a"), "must be among"),
        (lambda: d2d.random_cell(9, 0).on_channels(2, cellular_channel=2), "cellular_channel must be among"),
        (lambda: d2d.random_cell(9, 0).on_channels(2, cellular_channel=[0, 1]), "per cellular user"),
        (lambda: d2d.Network.from_link_gains(np.ones((2, 2, 3)), power_dbm=0, noise_dbm=0), "square"),
        (lambda: d2d.MaxLinks(d2d.random_pairs(1000, 0).on_channels(64)), "times radio channels"),
    ],
)
def test_bad_channels_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
