import math
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import d2dopt as d2d

RADIO = {"power_dbm": 10, "noise_dbm": -100}
DRAWS = {
    "shadowing": {"shadowing_db": 8},
    "rayleigh": {"fading": "rayleigh"},
    "both": {"shadowing_db": 12, "fading": "rician", "rician_k_db": 3},
    "correlated": {"shadowing_db": 8, "correlation_m": 40, "fading": "rayleigh"},
}


def all_gains(network):
    devices = np.arange(network.devices)
    return network.paths.between(devices, devices)


def factors(network, **draw):
    return network.faded(**draw).link_gains() / network.link_gains()


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_shadowing_is_normal_reciprocal_and_independent():
    network = d2d.random_cell(400, seed=0)
    shadow, other = (10 * np.log10(all_gains(network.faded(8, seed=seed)) / all_gains(network)) for seed in (0, 1))
    assert np.array_equal(shadow, shadow.T)
    assert stats.kstest(shadow[np.triu_indices(400, 1)], stats.norm(0, 8).cdf).pvalue > 0.001
    block = shadow[:200, 200:]
    for first, second in ((block, other[:200, 200:]), (block[1:], block[:-1]), (block[:, 1:], block[:, :-1])):
        assert abs(correlation(first, second)) < 0.02
    # Keys add, so the four paths between two pairs of radios are where a weak generator would show.
    assert abs((block[::2, ::2] * block[1::2, ::2] * block[::2, 1::2] * block[1::2, 1::2]).mean()) / 8**4 < 0.04


@pytest.mark.parametrize("k_db", [None, -10, 3, 15])
def test_fast_fading_has_its_law_and_unit_mean_power(k_db):
    k = 0 if k_db is None else 10 ** (k_db / 10)
    power = factors(d2d.random_pairs(300, seed=0), fading="rician" if k else "rayleigh", rician_k_db=k_db, seed=2)
    law = stats.ncx2(2, 2 * k, scale=0.5 / (k + 1)) if k else stats.expon()
    assert stats.kstest(power.ravel(), law.cdf).pvalue > 0.001
    assert power.mean() == pytest.approx(1, abs=0.012)
    assert abs(correlation(power[1:], power[:-1])) < 0.015


def test_fading_is_independent_of_the_shadowing_and_of_the_way_back():
    network = d2d.random_cell(300, seed=0)
    shadowed = network.faded(8, seed=5)
    both = all_gains(network.faded(8, "rayleigh", seed=5))
    assert np.array_equal(both, all_gains(shadowed.faded(fading="rayleigh", seed=5)))
    power, upper = both / all_gains(shadowed), np.triu_indices(300, 1)
    assert abs(correlation(power[upper], power.T[upper])) < 0.02
    assert abs(correlation(power, np.log(all_gains(shadowed) / all_gains(network)) ** 2)) < 0.02


def test_correlated_shadowing_follows_its_law_at_both_ends():
    """Over many paths of one draw. Each link has twins with one end, or both, moved."""
    rng, count = np.random.default_rng(0), 6_000
    tx, rx = rng.uniform(0, 20_000, (2, count, 2))
    rx[:2_000] = tx[:2_000] + 3  # Short paths, which must have the same spread.
    turn = rng.uniform(0, 2 * np.pi, (2, count))
    first, second = np.stack([np.cos(turn), np.sin(turn)], axis=2)
    moves = [(0, 0), (0, 10), (0, 50), (0, 400), (100, 0), (25, 25)]
    network = d2d.Network.from_pairs(
        np.vstack([tx + first * move for move, _ in moves]),
        np.vstack([rx + second * move for _, move in moves]),
        channel=d2d.PowerLaw(),
        **RADIO,
    )
    faded = network.faded(8, correlation_m=50, seed=0)
    assert faded.signal_w(network.links) == pytest.approx(faded.signal_w(network.links[:, ::-1]), rel=1e-14, abs=0)
    shadow = 10 * np.log10(faded.signal_w(network.links) / network.signal_w(network.links)).reshape(len(moves), count)
    for some in (shadow[0, :2_000], shadow[0, 2_000:]):
        assert (some.mean(), some.std()) == pytest.approx((0, 8), abs=0.5)
        assert stats.kstest(some, stats.norm(0, 8).cdf).pvalue > 0.001
    found = [correlation(shadow[0, 2_000:], moved[2_000:]) for moved in shadow]
    assert found == pytest.approx([math.exp(-sum(move) / 50) for move in moves], abs=0.05)


def test_paths_to_and_from_stations_are_drawn_too():
    for uplink in (False, True):
        mean = d2d.random_cell(600, seed=0, cells=7, cellular_users=70, uplink=uplink)
        faded = mean.faded(8, seed=0).cellular
        for gains in ("station_gain", "user_gain"):
            shadow = 10 * np.log10(getattr(faded, gains)() / getattr(mean.cellular, gains)())
            assert (shadow.mean(), shadow.std()) == pytest.approx((0, 8), abs=0.4)
        assert np.array_equal(faded.serving, faded.station_gain()[600:].argmax(axis=1))
        assert (faded.serving != mean.cellular.serving).any()
        assert np.array_equal(mean.faded(8, "rayleigh", seed=0).cellular.serving, faded.serving)


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_seed_fixes_every_gain_however_it_is_asked_for(draw):
    network, rng = d2d.random_cell(70, seed=0), np.random.default_rng(0)
    faded, again = network.faded(**draw, seed=3), pickle.loads(pickle.dumps(network.faded(**draw, seed=3)))
    gain, rows, columns = all_gains(faded), rng.permutation(70)[:33], rng.permutation(70)[:33]
    assert np.array_equal(again.paths.between(rows, columns), gain[rows][:, columns])
    assert np.array_equal(again.paths.along(np.column_stack([columns, rows])), gain[rows, columns])
    assert faded.mean is network
    assert np.array_equal(faded.xy, network.xy)
    assert not np.array_equal(all_gains(network.faded(**draw)), all_gains(network.faded(**draw)))


def test_the_draws_never_change():
    """Datasets store only the seeds, so these values hold for every release."""
    xy = [(0, 0), (40, 10), (15, 0), (70, -20)]
    network = d2d.Network.from_link_gains(np.ones((2, 2)), tx_xy=xy[:2], rx_xy=xy[2:], **RADIO)
    stored = {
        "shadowing": [0.1432310640904, 3.333217273993, 0.1613722085399, 8.498625679834],
        "rayleigh": [0.7666773550066, 0.4222571891104, 0.8657977230591, 0.3248856108044],
        "both": [0.005493813704958, 8.216091285151, 0.1045039725968, 15.650817471],
        "correlated": [0.4378631038971, 0.2376853187839, 33.38616481497, 0.3670496891382],
    }
    for name, draw in DRAWS.items():
        assert network.faded(**draw, seed=2**62 + 7).link_gains().ravel() == pytest.approx(stored[name], rel=1e-11)


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_no_candidate_is_lost_to_distance(draw):
    mean = d2d.random_cell(500, seed=1, radius_m=20_000, base_power_dbm=None, cellular_users=0)
    for network in (mean, d2d.Network.from_device_gains(all_gains(mean), xy=mean.xy, **RADIO)):
        faded = network.faded(**draw, seed=0)
        works = (all_gains(faded).T >= 1e-10) & ~np.eye(500, dtype=bool)
        assert (works & (all_gains(mean) < 0.3e-10)).any()
        assert np.array_equal(d2d.MaxLinks(faded).candidates, np.argwhere(works))


def test_the_rayleigh_scenario():
    network = d2d.random_rayleigh(150, seed=0, snr_db=20)
    assert stats.kstest(network.link_gains().ravel(), stats.expon().cdf).pvalue > 0.001
    assert network.power_w / network.noise_w == pytest.approx(100)
    assert np.array_equal(network.link_gains(), d2d.random_rayleigh(150, seed=0).link_gains())


def test_a_large_network_holds_no_matrix():
    network = d2d.random_pairs(100_000, seed=0, side_m=20_000)
    network.faded(8, "rayleigh", 0).signal_w(network.links[:2])  # It compiles.
    tracemalloc.start()
    network.faded(8, "rayleigh", 0).signal_w(network.links)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_link_gains_rebuild_the_network():
    faded = d2d.random_pairs(12, seed=0, side_m=200).faded(8, "rayleigh", seed=0)
    copy = d2d.Network.from_link_gains(faded.link_gains(), power_dbm=40, noise_dbm=10 * np.log10(faded.noise_w) + 30)
    first, second = (d2d.solve(d2d.MaxLinks(network)) for network in (faded, copy))
    assert first.objective == second.objective
    assert d2d.Schedule(second.solution.problem, first.solution.links).sinr_db == pytest.approx(first.solution.sinr_db)
    chain = d2d.Network.from_devices([(0, 0), (10, 0), (30, 0)], channel=d2d.PowerLaw(1), **RADIO)
    assert chain.link_gains([(0, 1), (1, 2)]) == pytest.approx(np.array([[0.1, 0], [1 / 30, 0.05]]))


PAIRS = d2d.random_pairs(3, seed=0)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: PAIRS.faded(8, seed=0).faded(4), "already shadowed"),
        (lambda: PAIRS.faded(fading="rayleigh").faded(8).faded(fading="rayleigh"), "already has fast fading"),
        (lambda: d2d.random_pairs(3, 0, channel=d2d.TR38901("UMi"), shadowing_db=8), "twice"),
        (lambda: d2d.random_cell(3, 0, base_channel=d2d.TR38901("UMi"), shadowing_db=8), "twice"),
        (lambda: d2d.MinAge(PAIRS.faded(fading="rayleigh")), "fading"),
        (lambda: d2d.MaxLinks(PAIRS.faded(fading="rayleigh"), max_outage=0.1), "fading"),
        (lambda: PAIRS.faded(fading="nakagami"), "'rayleigh', 'rician'"),
        (lambda: PAIRS.faded(fading="rician"), "rician_k_db"),
        (lambda: PAIRS.faded(correlation_m=10), "needs shadowing_db"),
        (lambda: PAIRS.faded(-1), "shadowing_db"),
        (lambda: PAIRS.faded(8, seed=-1), "seed"),
        (lambda: d2d.Network.from_link_gains([[1]], **RADIO).faded(8, correlation_m=10), "needs the positions"),
        (lambda: d2d.random_cell(3).link_gains(), "needs links"),
        (lambda: d2d.Network.from_link_gains([[1]], **RADIO).link_gains([(1, 0)]), "knows only"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
