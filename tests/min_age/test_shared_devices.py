"""Gateways, relays and an arrival rate for each link, against a simulation of every fade and the exact chain."""

import numpy as np
import pytest
from age_chain import exact_ages
from age_oracle import simulate_devices
from scipy.optimize import minimize

import d2dopt as d2d
from d2dopt.formulations.min_age import outage

SHAPES = {
    "star": [(1, 0), (2, 0), (3, 0), (4, 0)],
    "chain": [(1, 0), (2, 1), (3, 2), (4, 3)],
    "tree": [(1, 0), (2, 0), (3, 1), (4, 1)],
    "both ways": [(0, 1), (1, 0), (2, 1), (3, 4)],
}
MIXED = [0.1, 0.5, 1.0, 0.3]
METHODS = {"auto": {}, "iterative": {"subproblem": "root"}, "aloha": {}, "adaptive_aloha": {}}


def powers(links, seed=0, elsewhere=0.2):
    rng = np.random.default_rng(seed)
    power = elsewhere * np.exp(rng.normal(size=(5, 5)))
    power[tuple(np.transpose(links)[::-1])] = np.exp(0.7 * rng.normal(size=4))
    return power


def network_of(power, links, **options):
    return d2d.Network.from_device_gains(power, links=links, power_dbm=0, **{"noise_dbm": -10} | options)


def chain_ages(power, links, probabilities, rate, noise=0.1):
    tx, rx = np.transpose(links)
    between = np.where(rx[:, None] == tx, 1e30, power[np.ix_(rx, tx)])
    return exact_ages(between, probabilities, rate, noise, receivers=rx)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rate", [1.0, MIXED])
def test_the_answer_and_the_simulator_match_a_simulation_of_every_fade(shape, rate):
    power, sinr_db, base = powers(links := SHAPES[shape]), [-6, -3, 0, 3], np.linspace(0.02, 0.1, 5)
    network = network_of(power, links, base_gain=base, base_power_dbm=0, direct_gain_db=3)
    policy = d2d.solve(problem := d2d.MinAge(network, rate, sinr_db=sinr_db)).solution
    radio = {"sinr_db": sinr_db, "noise": 0.1, "base": base, "direct_gain": 10**0.3}
    ages, deliveries = simulate_devices(power, links, rate, lambda *_: policy.probabilities, 25_000, **radio)
    run = d2d.simulate(problem, policy, 200_000)
    assert run.age == pytest.approx(ages.mean(axis=0), rel=0.07)
    assert run.throughput == pytest.approx(deliveries.mean(axis=0), abs=0.01)
    assert policy.age == pytest.approx(run.age, rel=0.02 if problem.saturated else 0.1)
    assert policy.mean_age == pytest.approx(ages.mean(), rel=0.04)


@pytest.mark.parametrize(("shape", "sinr_db"), [("star", 0), ("star", -4), ("tree", 0), ("tree", -4)])
def test_how_many_links_deliver_together(shape, sinr_db):
    power, p = powers(links := SHAPES[shape]), np.array([0.5, 0.9, 0.9, 0.9])
    problem, seen = d2d.MinAge(network_of(power, links), sinr_db=sinr_db), []
    d2d.simulate(problem, lambda slot: seen.append(slot.age == 1) or p, 10_000, warmup=0)
    _, deliveries = simulate_devices(power, links, 1, lambda *_: p, 10_000, sinr_db=sinr_db, noise=0.1)
    ours, theirs = (np.bincount(each @ [1, 2, 4, 8], minlength=16) / 1e4 for each in (np.array(seen[1:]), deliveries))
    assert ours == pytest.approx(theirs, abs=0.028)  # Four standard deviations at most.
    assert (ours[3] == 0) == (sinr_db == 0)  # The first two links end at one receiver.


def test_fixed_probabilities_meet_the_same_fades_too():
    power, links = np.ones((3, 3)), [(1, 0), (2, 0)]
    run = d2d.simulate(d2d.MinAge(network_of(power, links, noise_dbm=-200), [0.4, 0.5]), 1.0, 1_000_000)
    assert run.age == pytest.approx(chain_ages(power, links, 1.0, [0.4, 0.5], noise=0), rel=0.004)
    assert (run.age < 0.99 * exact_ages(np.ones((2, 2)), 1.0, [0.4, 0.5])).all()


def test_a_relay_that_always_sends_never_hears():
    problem = d2d.MinAge(network_of(np.ones((3, 3)), [(1, 0), (2, 1)]), sinr_db=-30)
    for policy in (1.0, lambda slot: slot.waiting):
        assert d2d.simulate(problem, policy, 2_000).throughput[1] == 0
    assert d2d.Policy(problem, 1.0).age[1] > 1e14


@pytest.mark.parametrize("shape", ["star", "chain"])
def test_policies_that_see_the_ages_gain_in_a_simulation_of_every_fade(shape):
    power, rate = powers(links := SHAPES[shape]), [1, 0.6, 1, 0.8]
    problem = d2d.MinAge(network_of(power, links), rate, sinr_db=3)
    central, waiting = d2d.max_weight(problem), d2d.threshold_access(problem)
    for policy, decide in (
        (central, lambda *seen: central(d2d.Slot(0, *seen))),
        (waiting, lambda age, *_: waiting.probabilities * (age >= waiting.thresholds)),
    ):
        age = simulate_devices(power, links, rate, decide, 10_000, sinr_db=3, noise=0.1)[0].mean()
        assert d2d.simulate(problem, policy, 10_000).mean_age == pytest.approx(age, rel=0.05)
        assert age < 0.95 * d2d.solve(problem).objective


@pytest.mark.parametrize("shape", SHAPES)
def test_the_optimum_and_the_bounds_against_the_exact_chain(shape):
    power = powers(links := SHAPES[shape])
    for rate in (1.0, MIXED):
        least = minimize(
            lambda p, rate=rate: chain_ages(power, links, p, rate).mean(), [0.4] * 4, bounds=[(0.05, 0.9999)] * 4
        ).fun
        problem = d2d.MinAge(network_of(power, links), rate)
        best = d2d.solve(problem)
        assert best.status == ("optimal" if rate == 1 else "feasible")
        assert best.bound <= least * (1 + 1e-9)
        assert chain_ages(power, links, best.solution.probabilities, rate).mean() < least * (
            1.0001 if rate == 1 else 1.05
        )
        for method, options in METHODS.items():
            result = d2d.solve(problem, method, **options)
            age = chain_ages(power, links, result.solution.probabilities, rate).mean()
            assert result.objective == pytest.approx(age, rel=1e-9 if rate == 1 else 0.05)
        front = d2d.pareto_front(problem, age_weights=[1, 0.02, 0])
        assert front.mean_throughput.iloc[-1] > best.solution.mean_throughput


def test_the_gradient_with_a_rate_for_each_link():
    problem, p = d2d.MinAge(network_of(powers(SHAPES["tree"]), SHAPES["tree"]), MIXED, 0.7), np.linspace(0.3, 0.7, 4)
    up, down = ([d2d.Policy(problem, p + step).objective for step in by * np.eye(4)] for by in (1e-5, -1e-5))
    assert d2d.Policy(problem, p).gradient == pytest.approx(np.subtract(up, down) / 2e-5, rel=1e-4)


@pytest.mark.parametrize("quiet", [0, 150])
def test_the_guard_holds_on_stars_and_trees(seeds, quiet):
    for seed in seeds(16):
        rng, links = np.random.default_rng(seed), list(SHAPES.values())[seed % 4]
        rate = np.minimum(1, 0.02 * 70 ** rng.random(4)) if seed % 3 else np.full(4, rng.uniform(0.05, 0.4))
        gain, others = np.zeros((5 + 2 * quiet,) * 2), 5 + np.arange(2 * quiet).reshape(-1, 2)
        gain[:5, :5], gain[others[:, 1], others[:, 0]] = (power := powers(links, seed, 10 ** rng.uniform(-2, 1))), 1
        network = network_of(gain, np.vstack([links, others]), noise_dbm=-100)
        policy = d2d.solve(d2d.MinAge(network, np.append(rate, np.full(quiet, 0.05)))).solution
        age = chain_ages(power, links, policy.probabilities[:4], rate, 0).mean()
        assert age < 1.1 * min(chain_ages(power, links, p, rate, 0).mean() for p in (0.2, 0.3, 0.45, 0.6, 0.8, 0.95))
        assert age < 1.1 * policy.age[:4].mean()
        assert (policy.probabilities[4:] == 1).all()


def test_a_slow_link_may_not_lock_up_a_fast_one():
    power, rate = np.array([[1, 1e9], [1e9, 1]]), [1, 1e-3]
    problem = d2d.MinAge(d2d.Network.from_link_gains(power, power_dbm=0, noise_dbm=-100), rate)
    assert exact_ages(power, [0.995, 1], rate)[0] > 20 * d2d.Policy(problem, [0.995, 1]).age[0]
    repaired = d2d.solve(problem, lambda _: [0.995, 1]).solution
    assert exact_ages(power, repaired.probabilities, rate) == pytest.approx(repaired.age, rel=0.1)


def gateways(sensors, count, channel):
    """Stars 300 m apart, in which every fifth sensor reports to the one before it."""
    rng, hub = np.random.default_rng(0), np.arange(count * (sensors + 1)) // (sensors + 1)
    xy = 300.0 * np.column_stack(divmod(hub, 5)) + rng.uniform(-20, 20, (len(hub), 2))
    links = [(k, k - 1 if k % 5 == 0 else at * (sensors + 1)) for k, at in enumerate(hub) if k % (sensors + 1)]
    return d2d.Network.from_devices(xy, links=links, channel=channel, power_dbm=0, noise_dbm=-110)


@pytest.mark.parametrize(
    ("sensors", "count", "most_kept"), [(10, 30, 0), (150, 3, 10**6), (400, 1, 10**6), (100, 4, 0)]
)
def test_large_networks_agree_with_the_matrix(monkeypatch, sensors, count, most_kept):
    network = gateways(sensors, count, lambda d: 1e-4 / d**4)
    network = network.faded(shadowing_db=4, seed=0) if count == 30 else network
    rates = 1.0, np.linspace(0.2, 0.6, len(network.links)) / sensors
    dense = [d2d.solve(d2d.MinAge(network, rate)) for rate in rates]
    ages = [result.solution.age for result in dense]
    monkeypatch.setattr(outage, "LARGE_LINKS", 200)
    monkeypatch.setattr(outage, "_NEIGHBOURS", 32)
    monkeypatch.setattr(outage, "_MOST_KEPT", most_kept)
    for rate, expected, age in zip(rates, dense, ages, strict=True):
        result = d2d.solve(problem := d2d.MinAge(network, rate))
        assert result.status == expected.status
        assert result.objective == pytest.approx(expected.objective, rel=1e-9 if problem.saturated else 0.03)
        assert d2d.Policy(problem, expected.solution.probabilities).age == pytest.approx(age, rel=1e-6)


def test_equal_rates_are_one_rate_and_silent_links_keep_theirs_apart():
    network = network_of(powers(SHAPES["tree"]), SHAPES["tree"])
    for rate in (1, 0.2):
        one, each = (d2d.solve(d2d.MinAge(network, given)) for given in (rate, [rate] * 4))
        assert (one.status, one.objective) == (each.status, pytest.approx(each.objective))
    muted = d2d.solve(d2d.MinAge(network, MIXED, weights=[1, 0, 1, 1]))
    fewer = network_of(powers(SHAPES["tree"]), np.delete(SHAPES["tree"], 1, axis=0))
    assert muted.objective == pytest.approx(d2d.solve(d2d.MinAge(fewer, np.delete(MIXED, 1))).objective)


@pytest.mark.parametrize("rate", [[0.1, 0.2], [0.1, 0, 0.1, 0.1], [1, 1, 1, 1.5], [np.nan] * 4, [[0.1] * 4] * 4])
def test_bad_rates_are_refused(rate):
    with pytest.raises(ValueError, match="arrival_rate must be"):
        d2d.MinAge(network_of(np.ones((5, 5)), SHAPES["star"]), rate)


def test_two_links_from_one_sender_are_refused():
    with pytest.raises(ValueError, match="one link from each sender, but device b sends on 2 links"):
        d2d.MinAge(network_of(np.ones((3, 3)), [(1, 0), (1, 2)], names=["a", "b", "c"]))


def test_rates_from_a_table_reach_the_problem_and_a_dataset(tmp_path):
    (survey := tmp_path / "survey.csv").write_text("tx,rx,rssi\ns1,gw,-60\ns2,gw,-62\ns3,s2,-64\n")
    (links := tmp_path / "links.csv").write_text("tx,rx,Arrival rate\ns1,gw,0.1\ns2,gw,\ns3,s2,0.25\n")
    site = d2d.read_site(survey, links=links, noise_dbm=-100, missing_dbm=-105)
    assert site.min_age().arrival_rate.tolist() == [0.1, 1, 0.25]
    problem = site.min_age(arrival_rate=0.5)
    [(stored, label)] = dataset = d2d.datasets.generate(lambda rng: problem, tmp_path / "data", count=1, workers=0)
    assert stored.arrival_rate.tolist() == [0.1, 0.5, 0.25]
    assert label.objective == d2d.solve(problem).objective == d2d.Policy(stored, label.solution).objective
    d2d.datasets.verify(dataset.path)
    links.write_text("tx,rx,arrival_rate\ns1,gw,4\n")
    with pytest.raises(ValueError, match=r"row 2.*arrival_rate"):
        d2d.read_site(survey, links=links, noise_dbm=-100, missing_dbm=-105)
