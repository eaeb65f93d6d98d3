"""Answers scored as they are, against sums written out from the gains."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import d2dopt as d2d

compare = partial(d2d.compare, workers=0)
SHADOWED = [d2d.random_pairs(20, seed, side_m=300).faded(shadowing_db=8, seed=seed) for seed in range(4)]


def mean(problem):
    return problem.network.mean


def all_on(problem):
    return np.ones(len(problem.network.links), bool)


def sinr(network, shares):
    heard = network.link_gains() * network.power_w[0] * shares
    return heard.diagonal() / (network.noise_w[0] + heard.sum(axis=1) - heard.diagonal())


def test_a_raw_proposal_is_scored_beside_its_repair():
    weights = np.arange(20.0)
    problems = [d2d.MaxLinks(network, weights=weights, margin_db=2) for network in SHADOWED]
    methods = {"mask": all_on, "rows": lambda problem: problem.network.links, "scores": lambda _: weights}
    table = compare(problems, methods).pivot(index="problem", columns="method")
    expected = [weights[sinr(network, 1) >= 10].sum() for network in SHADOWED]
    assert table["delivered", "mask"].tolist() == table["delivered", "rows"].tolist() == expected
    assert table["objective", "mask"].tolist() == [d2d.solve(problem, all_on).objective for problem in problems]
    assert table["delivered", "scores"].equals(table["objective", "scores"])


def test_proposed_powers_are_used_as_they_are():
    network, shares = d2d.random_pairs(20, 0), np.linspace(-0.1, 1.2, 20)
    row = compare(d2d.MaxLinks(network, power_control=True), lambda _: np.column_stack([network.links, shares])).iloc[0]
    assert 0 < row["delivered"] == (sinr(network, shares.clip(0, 1)) >= 10).sum() != (sinr(network, 1) >= 10).sum()


def test_an_outage_limit_decides_what_is_delivered():
    heard, noise = SHADOWED[0].link_gains() * SHADOWED[0].power_w[0], SHADOWED[0].noise_w[0]
    ratio = 10 * heard / heard.diagonal()[:, None] * (1 - np.eye(20))
    success = np.exp(-10 * noise / heard.diagonal()) / (1 + ratio).prod(axis=1)
    row = compare(d2d.MaxLinks(SHADOWED[0], max_outage=0.2), all_on).iloc[0]
    assert 0 < row["delivered"] == (success >= 0.8).sum() < (sinr(SHADOWED[0], 1) >= 10).sum()


@pytest.mark.parametrize(("kind", "delivered"), [(d2d.MaxLinks, 1), (d2d.SumRate, np.log2(1 + 100 / 9))])
def test_links_that_share_a_device_deliver_nothing_and_interfere_once(kind, delivered):
    gain = np.zeros((5, 5))
    gain[[1, 2, 4, 4], [0, 0, 3, 0]] = 1e6, 1e6, 100, 8
    network = d2d.Network.from_device_gains(gain, links=[(0, 1), (0, 2), (3, 4)], power_dbm=0, noise_dbm=0)
    assert compare(kind(network), all_on)["delivered"][0] == pytest.approx(delivered)


@pytest.mark.parametrize("kind", [d2d.MaxLinks, d2d.SumRate])
def test_hurt_cellular_users_are_counted_and_an_infeasible_estimate_sends_nothing(kind):
    cells = {"base_gain": [0, 0], "base_power_dbm": 0, "cellular_base_gain": [100, 100, 1]}
    cells["cellular_gain"] = [[6, 6], [1, 1], [1, 1]]  # One bears either link, one both, and one is lost already.
    network = d2d.Network.from_link_gains(100 * np.eye(2), power_dbm=0, noise_dbm=0, **cells)
    lenient = {"observe": lambda problem: replace(problem, cellular_sinr_db=-50)}
    table = compare(kind(network), {"bold": (all_on, lenient), "stuck": all_on}, observe=lambda problem: problem)
    assert table["hurt"].tolist() == [1, 0]
    assert table["objective"][0] > table["objective"][1] == 0
    row = compare(kind(network, cellular_sinr_db=[10, 10, -50]), all_on).iloc[0]
    assert (row["hurt"], row["delivered"]) == (1, pytest.approx(2 * row["objective"]))


@pytest.mark.parametrize(
    ("build", "value"),
    [
        (d2d.MaxLinks, lambda ratio: (ratio >= 10).sum()),
        (partial(d2d.MaxLinks, power_control=True), lambda ratio: (ratio >= 10).sum()),
        (d2d.SumRate, lambda ratio: np.log2(1 + ratio).sum()),
        (partial(d2d.SumRate, power_control=True), lambda ratio: np.log2(1 + ratio).sum()),
    ],
)
def test_an_observed_answer_is_scored_unchanged_on_the_truth(build, value):
    methods = {"sees the mean": "search", "knows": ("search", {"observe": None})}
    table = compare(map(build, SHADOWED), methods, observe=mean, keep_solutions=True, work_limit=0.01)
    for network, row, knows in zip(SHADOWED, table[::2].itertuples(), table[1::2].itertuples(), strict=True):
        planned = d2d.solve(build(network.mean), "search", work_limit=0.01)
        assert row.planned == planned.objective
        assert row.objective == row.delivered == pytest.approx(value(sinr(network, planned.solution.allocation)))
        assert row.solution.problem.network is network
        assert (row.status != "optimal", np.isnan(row.bound), np.isnan(knows.planned)) == (True,) * 3
    assert table["ratio"][::2].mean() < table["ratio"][1::2].mean()


def test_methods_share_one_random_estimate_in_a_worker_too():
    def noisy(problem):
        return problem.network.mean.faded(shadowing_db=6)

    problems = [d2d.SumRate(network) for network in SHADOWED]
    metrics = {"on": lambda _, schedule: len(schedule)}
    table = d2d.compare(problems, {"a": "greedy", "b": "greedy"}, observe=noisy, metrics=metrics, keep_solutions=True)
    assert table["planned"][::2].tolist() == table["planned"][1::2].tolist()
    assert table["on"].tolist() == list(map(len, table["solution"]))


def test_a_frame_is_repeated_until_its_slowest_link_is_served():
    gain = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]  # The first two jam each other; the last is dead.
    problem = d2d.MinFrame(d2d.MaxLinks(d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=-90)), [3, 1, 1, 1])
    methods = {"short": lambda _: np.eye(4, dtype=bool)[:3], "jammed": lambda one: [all_on(one)], "best": "auto"}
    table = compare(problem, methods)
    assert table[["delivered", "unmet"]].to_numpy().tolist() == [[9, 2], [np.inf, 4], [4, 0]]
    apart = d2d.Network.from_link_gains(np.eye(4), power_dbm=0, noise_dbm=-90)
    table = compare(problem, "auto", observe=lambda _: apart)
    assert (table["planned"][0], table["objective"][0]) == (3, np.inf)


def test_probabilities_are_scored_on_the_truth_and_without_the_guard():
    problem = d2d.MinAge(SHADOWED[0])
    planned = d2d.solve(d2d.MinAge(SHADOWED[0].mean)).solution.probabilities
    assert compare(problem, "auto", observe=mean)["objective"][0] == d2d.Policy(problem, planned).objective
    crowded = d2d.MinAge(d2d.random_pairs(40, 0, side_m=100), arrival_rate=0.05)
    row = compare(crowded, lambda _: 1.0).iloc[0]
    assert row["objective"] < row["delivered"] == d2d.Policy(crowded, 1.0).objective


def test_policies_that_see_the_ages_are_simulated():
    problem = d2d.MinAge(d2d.random_pairs(10, 0, side_m=80))
    policies = {"fixed": "auto", "weight": d2d.max_weight, "threshold": lambda _: d2d.ThresholdAccess(3, 0.5)}
    table = compare(problem, policies, slots=500, seed=3, metrics={"p99": lambda _, run: run.percentile(99)})
    answers = d2d.solve(problem).solution, d2d.max_weight(problem), d2d.ThresholdAccess(3, 0.5)
    runs = [d2d.simulate(problem, answer, 500, seed=3) for answer in answers]
    assert table["objective"].tolist() == pytest.approx([run.mean_age for run in runs])
    assert table["p99"].tolist() == [run.percentile(99) for run in runs]
    table = compare(problem, ["auto", d2d.max_weight])
    assert table["objective"][0] == d2d.solve(problem).objective > table["objective"][1]
    assert table["bound_ratio"].isna().all()  # The bound on fixed probabilities is beaten.


def test_a_failing_metric_costs_no_run():
    row = compare(d2d.MaxLinks(SHADOWED[0]), "auto", metrics={"bad": lambda *_: 1 / 0, "good": lambda *_: 2}).iloc[0]
    assert (row["status"], np.isnan(row["bad"]), row["good"]) == ("optimal", True, 2)
    assert row["error"].startswith("metric 'bad': ZeroDivisionError")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observe": "mean"}, "observe must be a function"),
        ({"observe": lambda problem: problem.network.link_gains()}, "must return a MaxLinks or a Network"),
        ({"observe": lambda _: d2d.random_pairs(5, 0)}, "must keep the devices and the links"),
        ({"metrics": [len]}, "metrics must be a dict"),
        ({"metrics": {"size": len}}, r"a function of \(problem, solution\)"),
        ({"metrics": {"links": lambda *_: 0}}, "has a column 'links' already"),
        ({"slots": 100}, "slots does not apply to max-links"),
    ],
)
def test_mistakes_in_scoring_are_raised(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(d2d.MaxLinks(SHADOWED[0]), "greedy", **options)
