"""The simulator against the formula and against a literal simulation."""

import json

import numpy as np
import pytest
from age_oracle import Case

import d2dopt as d2d
from d2dopt.simulation import statistics
from d2dopt.solvers.result import plain

P = np.array([0.3, 0.9, 0.5, 1.0])


@pytest.mark.parametrize(("rate", "thresholds"), [(1, 0), (0.25, 0), (0.5, np.array([6, 3, 0, 4.5]))])
def test_both_engines_agree_with_literal_fading_and_sinr(rate, thresholds):
    case = Case.random(0, links=4, arrival_rate=rate)
    ages, deliveries = case.simulate(P, 60_000, thresholds)
    share = case.problem.weight
    for policy, slots in [
        (d2d.ThresholdAccess(thresholds, P), 10**6),
        (lambda now: P * (now.age >= thresholds), 30_000),
    ]:
        run = d2d.simulate(case.problem, policy, slots)
        assert run.age == pytest.approx(ages.mean(axis=0), rel=0.06)
        assert run.throughput == pytest.approx(deliveries.mean(axis=0), rel=0.05)
        assert run.peak_age == pytest.approx((ages * deliveries).sum(axis=0) / deliveries.sum(axis=0), rel=0.05)
        literal = [(ages == age).mean(axis=0) @ share for age in range(12)]
        assert run.age_distribution[:12] == pytest.approx(literal, abs=0.006)


def test_intervals_cover_the_formula_about_as_often_as_they_claim():
    policy = d2d.solve(problem := d2d.MinAge(d2d.random_pairs(50, 0))).solution
    covered = {"mean_age": [], "mean_throughput": [], "age": []}
    for seed in range(100):
        run = d2d.simulate(problem, policy, 4_000, seed=seed)
        for name, hits in covered.items():
            low, high = run.interval(name, confidence=0.8)
            hits.append((low <= getattr(policy, name)) & (getattr(policy, name) <= high))
    assert all(0.68 < np.mean(hits) < 0.92 for hits in covered.values())


def test_rare_packets_on_one_link_follow_the_queueing_formula():
    # Waits here span several turns of the simulator's calendar.
    problem = Case([[1]], noise=0.5, arrival_rate=5e-4).problem
    run = d2d.simulate(problem, 1e-3, 50_000_000)
    low, high = run.interval(confidence=0.999)
    assert low < 1 / 5e-4 - 1 + np.exp(0.5) / 1e-3 < high < 1.1 * low


def test_a_fixed_rota_by_hand():
    problem = Case(np.eye(3) + 1e-30, noise=1e-20).problem
    run = d2d.simulate(problem, lambda slot: np.arange(3) == slot.number % 3, 60, warmup=3)
    assert run.age.tolist() == pytest.approx([2, 2, 2])
    assert (run.mean_peak_age, run.mean_throughput) == pytest.approx((3, 1 / 3))
    assert run.age_distribution == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3])
    assert run.percentile([0, 50, 100]).tolist() == [1, 2, 3]
    assert run.interval(lambda part: part.percentile(50)) == (2, 2)
    assert json.loads(json.dumps(plain(run)))["age_percentiles"] == {"50": 2, "90": 3, "99": 3}


def test_a_silent_link_ages_without_end(monkeypatch):
    problem = Case(np.eye(2), noise=1e-20).problem
    run = d2d.simulate(problem, [1, 0], 100, warmup=0)
    assert (run.age.tolist(), run.peak_age.tolist()) == (pytest.approx([1, 50.5]), pytest.approx([1, 100]))
    monkeypatch.setattr(statistics, "OLDEST", 10)
    capped = d2d.simulate(problem, [1, 0], 100, warmup=0)
    assert capped.age_distribution == pytest.approx([*run.age_distribution[:10], 0.455])
    assert capped.mean_age == pytest.approx(run.mean_age)


def test_a_seed_repeats_a_run():
    problem = d2d.MinAge(d2d.random_pairs(10, 0), 0.3)
    first, again, other = (d2d.simulate(problem, 0.4, 500, seed=seed).age.tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert d2d.simulate(problem, 0.4, 1).interval() == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("policy", "slots", "message"),
    [
        (0.5, 0, "slots must be at least 1"),
        ([0.5, 0.5], 10, "one value per link"),
        (d2d.ThresholdAccess(-1, 0.5), 10, "thresholds must be zero or more"),
        (lambda slot: slot.age * 2, 10, "mask or probabilities"),
        (lambda slot: np.array([0, 1]), 10, "one value per link"),
    ],
)
def test_bad_input(policy, slots, message):
    with pytest.raises(ValueError, match=message):
        d2d.simulate(d2d.MinAge(d2d.random_pairs(3, 0)), policy, slots)
