"""Evaluating a policy: the model, its gradient, and every way of computing the outage."""

import json

import numpy as np
import pytest
from age_oracle import Case

import d2dopt as d2d


def test_two_links_by_hand():
    # Each breaks the other half the time, so sending with probability 1/2 delivers 1/2 * 3/4 packets a slot.
    policy = d2d.Policy(Case(np.ones((2, 2)), noise=1e-20).problem, 0.5)
    assert policy.throughput == pytest.approx([3 / 8, 3 / 8])
    assert policy.mean_age == policy.objective == pytest.approx(8 / 3)


@pytest.mark.parametrize("rate", [1, 0.4, 0.03])
@pytest.mark.parametrize("age_weight", [1, 0.2, 0])
def test_ages_and_gradient_match_the_definition(seeds, rate, age_weight):
    for seed in seeds(3):
        case = Case.random(seed, arrival_rate=rate, age_weight=age_weight)
        p = np.random.default_rng(seed).uniform(0.05, 0.95, case.links)
        policy = d2d.Policy(case.problem, p)
        assert policy.age == pytest.approx(case.ages(p), rel=1e-9)
        assert policy.objective == pytest.approx(case.objective(p), rel=1e-9)
        slopes = [(case.objective(p + step) - case.objective(p - step)) / 2e-6 for step in 1e-6 * np.eye(case.links)]
        assert policy.gradient == pytest.approx(slopes, rel=1e-5, abs=1e-7)


def test_a_silent_link_has_a_gradient_only_if_its_age_does_not_count():
    case, p = Case.random(0, links=3, arrival_rate=0.5, age_weight=0), np.array([0, 0.5, 0.5])
    slope = (case.objective(p + np.array([1e-7, 0, 0])) - case.objective(p)) / 1e-7
    assert d2d.Policy(case.problem, p).gradient[0] == pytest.approx(slope, rel=1e-4)
    with pytest.raises(ValueError, match="finite objective"):
        _ = d2d.Policy(case.problem.at(age_weight=1), p).gradient


def test_the_congested_fixed_point_is_the_one_reported():
    # Twenty links that break each other 90% of the time could also idle along at an age near 100.
    case = Case(np.where(np.eye(20), 1, 9), arrival_rate=0.01)
    policy = d2d.Policy(case.problem, 0.6)
    assert policy.age == pytest.approx(case.ages(np.full(20, 0.6)), rel=1e-6)
    assert policy.mean_age > 1e6
    assert policy.collapse_risk


@pytest.mark.parametrize("channel", [d2d.ITU1411(), *(d2d.PowerLaw(n, 20) for n in (2, 3, 4, 3.5))], ids=str)
def test_positions_give_the_ages_of_their_gains(channel):
    rng = np.random.default_rng(0)
    tx = rng.uniform(0, 300, (12, 2))
    rx, power_dbm = tx + rng.normal(0, 15, (12, 2)), rng.uniform(0, 10, 12)
    tx[1] = rx[0]  # Closer than where the channel goes flat.
    network = d2d.Network.from_pairs(tx, rx, channel=channel, power_dbm=power_dbm, noise_dbm=-90, direct_gain_db=3)
    power = channel(np.linalg.norm(rx[:, None] - tx, axis=2)) * 10 ** (power_dbm / 10 + 0.3 * np.eye(12))
    assert d2d.Policy(d2d.MinAge(network), 0.3).age == pytest.approx(Case(power, noise=1e-9).ages(0.3), rel=1e-9)


def test_given_links_keep_their_order():
    gain, links = np.random.default_rng(0).uniform(0.1, 1, (7, 7)), np.array([[5, 0], [2, 6], [1, 3]])
    network = d2d.Network.from_device_gains(gain, power_dbm=0, noise_dbm=-30, links=links, names="abcdefg")
    problem, p = d2d.MinAge(network, sinr_db=[0, 3, -3]), np.array([0.2, 0.4, 0.6])
    expected = Case(gain[np.ix_(links[:, 1], links[:, 0])], sinr_db=[0, 3, -3]).ages(p)
    solution = json.loads(json.dumps(d2d.solve(problem, lambda _: p).to_dict()))["solution"]
    assert solution["age"] == pytest.approx(expected)
    assert solution["names"] == [["f", "a"], ["c", "g"], ["b", "d"]]
