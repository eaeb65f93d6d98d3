"""Several cells and the uplink, against sums written out from the positions."""

import itertools
import math

import numpy as np
import pytest

import d2dopt as d2d

RADIO = {"power_dbm": 10, "noise_dbm": -100}
STATIONS, STATION_DBM = np.array([(0, 0), (400, 0), (200, 350)]), np.array([30, 36, 27])
USERS, USER_DBM = np.array([(30, 20), (-40, 10), (380, 40), (210, 320)]), np.array([20, 23, 17, 20])
SERVING = [0, 0, 1, 2]


def gain(first, second):
    return np.linalg.norm(np.reshape(first, (-1, 1, 2)) - second, axis=2) ** -3.0


def three_cells(seed, uplink, measured=False):
    rng = np.random.default_rng(seed)
    tx = rng.uniform(-50, 450, (8, 2))
    rx = tx + rng.uniform(-9, 9, (8, 2))
    cells = {"base_station": STATIONS, "base_power_dbm": STATION_DBM, "cellular_users": USERS, "uplink": uplink}
    cells |= {"cellular_power_dbm": USER_DBM} if uplink else {}
    if not measured:
        return d2d.Network.from_pairs(tx, rx, channel=d2d.PowerLaw(3), **RADIO, **cells)
    cells |= {"base_gain": gain(tx if uplink else rx, STATIONS), "cellular_gain": gain(USERS, rx if uplink else tx)}
    return d2d.Network.from_link_gains(
        gain(rx, tx), tx_xy=tx, rx_xy=rx, cellular_base_gain=gain(USERS, STATIONS), **RADIO, **cells
    )


def heard_mw(network, links, uplink):
    """For each active link and then each cellular link: the wanted power, and that of each interferer."""
    always_on = (
        zip(USERS, USER_DBM, SERVING, strict=True) if uplink else zip(STATIONS, STATION_DBM, range(3), strict=True)
    )
    senders = [*((network.xy[sender], 10, None) for sender, _ in links), *always_on]
    listeners = [(network.xy[receiver], own, None) for own, (_, receiver) in enumerate(links)]
    for user, cell in enumerate(SERVING):
        listeners.append(
            (STATIONS[cell], len(links) + user, cell) if uplink else (USERS[user], len(links) + cell, cell)
        )
    for place, own, cell in listeners:
        power = [10 ** (dbm / 10) * math.dist(place, xy) ** -3 for xy, dbm, _ in senders]
        others = [n for n, sender in enumerate(senders) if n != own and (cell is None or sender[2] != cell)]
        yield power[own], np.array(power)[others]


def sinr_db(network, links, uplink):
    return [10 * math.log10(own / (others.sum() + 1e-10)) for own, others in heard_mw(network, links, uplink)]


@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize("uplink", [False, True])
def test_the_best_schedule_is_that_of_enumeration(uplink, measured, seeds):
    for seed in seeds(3):
        network = three_cells(seed, uplink, measured)
        assert network.cellular.serving.tolist() == SERVING
        subsets = (subset for size in range(9) for subset in itertools.combinations(network.links.tolist(), size))
        best = max(len(subset) for subset in subsets if min(sinr_db(network, subset, uplink)) >= 12)
        result = d2d.solve(d2d.MaxLinks(network, 12, 12))
        assert (result.objective, result.status) == (best, "optimal")
        schedule = result.solution
        assert [*schedule.sinr_db, *schedule.cellular_sinr_db] == pytest.approx(
            sinr_db(network, schedule.links, uplink)
        )


@pytest.mark.parametrize("uplink", [False, True])
def test_outage_with_several_stations_matches_simulated_fading(uplink):
    network, rng, slots = three_cells(1, uplink), np.random.default_rng(0), 200_000
    schedule = d2d.solve(d2d.MaxLinks(network, 10, 10, max_outage=0.4)).solution
    simulated = [
        (own * rng.exponential(size=slots) < 10 * (rng.exponential(size=(slots, len(others))) @ others + 1e-10)).mean()
        for own, others in heard_mw(network, schedule.links, uplink)
    ]
    assert len(schedule) > 1
    assert 0.1 < max(simulated) < 0.404
    assert [*schedule.outage, *schedule.cellular_outage] == pytest.approx(simulated, abs=0.004)


def test_each_station_fades_on_its_own():
    """Six equal stations leave 0.5^6 of the slots; as one they would leave 1/7."""
    network = d2d.Network.from_link_gains([[1]], base_gain=np.ones((1, 6)), base_power_dbm=10, **RADIO)
    problem = d2d.MinAge(network, sinr_db=0)
    assert d2d.Policy(problem, 1).mean_age == pytest.approx(64)
    assert d2d.simulate(problem, 1, 400_000).mean_age == pytest.approx(64, rel=0.08)
    assert d2d.Schedule(d2d.MaxLinks(network, 0), network.links).outage == pytest.approx([63 / 64])


def test_a_user_is_served_by_its_strongest_station_and_not_its_nearest():
    cells = {"base_station": [(0, 0), (300, 0)], "cellular_users": [(100, 0)], "channel": d2d.PowerLaw(3), **RADIO}
    networks = [d2d.Network.from_devices([(9, 9)], base_power_dbm=[30, dbm], **cells) for dbm in (38, 40)]
    assert [network.cellular.serving.tolist() for network in networks] == [[0], [1]]


@pytest.mark.parametrize("uplink", [False, True])
def test_paths_to_stations_may_have_their_own_channel(uplink):
    settings = {"seed": 0, "cells": 3, "cellular_users": 3, "uplink": uplink}
    mixed, plain = d2d.random_cell(9, base_channel=d2d.PowerLaw(2), **settings), d2d.random_cell(9, **settings)
    assert mixed.cellular.station_gain() == pytest.approx(plain.cellular.station_gain() ** (2 / 3))
    assert np.array_equal(mixed.cellular.user_gain(), plain.cellular.user_gain())
    assert np.array_equal(mixed.link_gains([(0, 1)]), plain.link_gains([(0, 1)]))


@pytest.mark.parametrize("cells", [2, 7, 19, 23])
def test_cells_are_hexagons_with_equal_shares(cells):
    network = d2d.random_cell(3_000 * cells, seed=0, cells=cells, cellular_users=cells, radius_m=100)
    stations = network.cellular.station_xy
    apart = np.linalg.norm(stations[:, None] - stations, axis=2) + 1e9 * np.eye(cells)
    assert apart.min(axis=1) == pytest.approx(100 * math.sqrt(3))
    assert np.hypot(*stations.T).max() == pytest.approx(100 * {2: 3, 7: 3, 19: 12, 23: 27}[cells] ** 0.5)
    distance = np.linalg.norm(network.xy[:, None] - stations, axis=2)
    assert np.bincount(distance.argmin(axis=1)).tolist() == [3_000] * cells
    assert 95 < distance.min(axis=1).max() <= 100
    assert (distance.min(axis=1) < 50).mean() == pytest.approx(math.pi / 4 / (1.5 * math.sqrt(3)), abs=0.02)
    assert network.cellular.serving.tolist() == list(range(cells))
    assert d2d.MaxLinks(network).cellular_users_work.all()


@pytest.mark.parametrize("cells", [1, 7])
def test_a_cell_holds_given_pairs(cells):
    network = d2d.random_cell(links=700, seed=0, cells=cells, shortest_m=10, longest_m=60)
    tx, rx = network.xy[network.links.T]
    assert 10 <= np.hypot(*(tx - rx).T).min() < np.hypot(*(tx - rx).T).max() <= 60
    tx_distance, rx_distance = (np.linalg.norm(xy[:, None] - network.cellular.station_xy, axis=2) for xy in (tx, rx))
    assert np.array_equal(tx_distance.argmin(axis=1), rx_distance.argmin(axis=1))
    assert rx_distance.min(axis=1).max() <= 250


def test_the_plain_scenarios_keep_their_layouts_under_fading():
    for scenario in (d2d.random_cell, d2d.random_pairs):
        faded = scenario(9, seed=4, shadowing_db=8, fading="rayleigh")
        assert np.array_equal(faded.xy, scenario(9, seed=4).xy)
        assert faded.has_fast_fading
        assert faded.fading == scenario(9, seed=4, shadowing_db=8, fading="rayleigh").fading


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: d2d.random_cell(10, links=5), "not both"),
        (lambda: d2d.random_cell(10, longest_m=5), "need links"),
        (lambda: d2d.random_cell(cells=0), "cells must be at least 1"),
        (lambda: d2d.random_cell(cells=7, base_power_dbm=[30, 30]), "one value per base station"),
        (lambda: d2d.random_cell(cellular_power_dbm=20), "needs uplink=True"),
        (lambda: d2d.Network.from_link_gains([[1]], uplink=True, **RADIO), "needs a base station"),
        (lambda: d2d.Network.from_link_gains([[1]], base_gain=[[1], [1]], base_power_dbm=0, **RADIO), "a column per"),
        (lambda: d2d.Network.from_device_gains([[1]], xy=[(0, 0), (1, 1)], **RADIO), "2 positions"),
        (lambda: d2d.Network.from_device_gains([[1]], height_m=2, **RADIO), "no argument 'height_m'"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt()
