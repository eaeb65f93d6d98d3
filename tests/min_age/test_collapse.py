"""No method's answer collapses when it is simulated."""

import itertools

import numpy as np
import pytest
from age_chain import exact_ages
from age_oracle import Case

import d2dopt as d2d
from d2dopt.formulations.min_age import outage

CONGESTED = {
    "the paper's setting": d2d.MinAge(d2d.random_pairs(300, 0), 0.05),
    "a unique fixed point": d2d.MinAge(d2d.random_pairs(300, 0), 0.02),
    "ten links in a room": d2d.MinAge(d2d.random_pairs(10, 0, side_m=70), 0.03, sinr_db=10),
    "two that block each other": Case([[1, 1e5], [1e5, 1]], arrival_rate=0.05).problem,
    "a ring of one-way jammers": Case(np.eye(3) + 1e5 * np.roll(np.eye(3), 1, axis=1), arrival_rate=0.1).problem,
}


def simulated(problem, policy):
    return d2d.simulate(problem, policy, 30_000, warmup=0).mean_age


@pytest.mark.parametrize("name", CONGESTED)
def test_collapse_is_flagged_and_repaired(name):
    problem = CONGESTED[name]
    safe = simulated(problem, d2d.solve(problem.at(arrival_rate=1)).solution)
    assert simulated(problem, 1.0) > 5 * safe
    assert d2d.Policy(problem, 1.0).collapse_risk

    repaired = d2d.solve(problem, lambda _: 1.0)
    assert repaired.proposal == 1
    assert "collapse" in repaired.repairs[0]
    assert not repaired.solution.collapse_risk
    assert simulated(problem, repaired.solution) < 1.2 * safe

    for method in ("auto", "aloha"):
        result = d2d.solve(problem, method)
        assert not result.repaired
        assert simulated(problem, result.solution) < (1.05 if method == "auto" else 1.2) * safe


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.2])
def test_the_guard_gives_up_little(rate):
    result = d2d.solve(problem := d2d.MinAge(d2d.random_pairs(300, 0), rate))
    assert simulated(problem, result.solution) < 1.03 * result.objective
    assert result.objective < 1.01 * d2d.solve(problem, "aloha").objective


def test_a_chain_of_one_way_jammers_is_guarded():
    # Link 2 jams link 1 in bursts, and link 0 hurts only in those.
    power = np.array([[1, 0.33, 0], [1e6, 1, 1e4], [1e-3, 0, 1]])
    case = Case(power, noise=1.0, sinr_db=[5.6, -20, -9], arrival_rate=0.025)
    saturated = d2d.solve(case.problem.at(arrival_rate=1)).solution
    guarded, safe, bold = (
        d2d.simulate(case.problem, p, 2_000_000).mean_age for p in (d2d.solve(case.problem).solution, saturated, 1.0)
    )
    assert guarded < 1.05 * safe < bold


def test_safe_probabilities_are_left_as_they_are():
    problem = CONGESTED["the paper's setting"]
    for p in (d2d.solve(problem.at(arrival_rate=1)).solution.probabilities, np.full(300, 0.02)):
        result = d2d.solve(problem, lambda _, p=p: p)
        assert not result.repaired
        assert (result.solution.probabilities == p).all()
    assert not d2d.solve(problem.at(arrival_rate=1), lambda _: 1.0).repaired


def test_a_silent_link_does_not_hide_the_collapse_of_the_others():
    assert d2d.Policy(CONGESTED["the paper's setting"], np.arange(300) > 0).collapse_risk


def test_a_stop_before_the_guard_is_done_falls_back_on_safe_probabilities():
    problem = CONGESTED["the paper's setting"]
    for limit in (0, 1e-3, 2e-3):
        result = d2d.solve(problem, work_limit=limit)
        assert result.status == "time_limit"
        assert result.objective < 1.7 * d2d.solve(problem).objective


def ring(links, reach=1):
    """`[receiver, sender]` is 1 where the sender jams the receiver."""
    return sum(np.roll(np.eye(links), step, axis=1) for step in range(1, reach + 1))


HUB = np.outer(np.arange(4) > 0, np.arange(4) == 0)
SHAPES = {
    "ring of 3": ring(3),
    "ring of 4": ring(4),
    "ring of 5 that jam two each": ring(5, 2),
    "mutual ring of 4": ring(4) + ring(4).T,
    "mutual star": HUB + HUB.T,
    "chain": np.eye(4, k=1),
}


def test_the_exact_chain_agrees_with_the_simulator():
    power, p = np.eye(3) + 30 * ring(3), [0.9, 0.8, 0.7]
    run = d2d.simulate(Case(power, noise=0.1, arrival_rate=0.2).problem, p, 300_000)
    assert run.age == pytest.approx(exact_ages(power, p, 0.2, noise=0.1), rel=0.02)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("method", "age_weight"), [("auto", 1), ("auto", 0.5), ("aloha", 1)])
def test_exact_ages_are_near_the_best_common_probability_and_the_report(shape, method, age_weight):
    for rate, strength in itertools.product((0.01, 0.06, 0.25, 0.8), (3, 40, 3e3, 1e6)):
        power = np.eye(len(SHAPES[shape])) + strength * SHAPES[shape]
        result = d2d.solve(Case(power, noise=1e-9, arrival_rate=rate, age_weight=age_weight).problem, method)
        age = exact_ages(power, result.solution.probabilities, rate).mean()
        assert age < 1.08 * min(exact_ages(power, p, rate).mean() for p in (0.3, 0.45, 0.6, 0.8, 0.95))
        assert age < 1.1 * result.solution.mean_age
        assert result.status == "feasible"
        assert not result.repaired


def test_a_lock_too_rare_to_see_in_a_short_run_is_repaired():
    power = np.eye(3) + 3e4 * ring(3)
    assert exact_ages(power, 1.0, 0.02).mean() > 500
    result = d2d.solve(Case(power, noise=1e-9, arrival_rate=0.02).problem, lambda _: 1.0)
    assert exact_ages(power, result.solution.probabilities, 0.02).mean() < 1.01 * result.objective < 51


@pytest.mark.parametrize("large_links", [5000, 100])
def test_one_ring_among_many_links_backs_off_alone(monkeypatch, large_links):
    monkeypatch.setattr(outage, "LARGE_LINKS", large_links)
    corners = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(3) * 2 * np.pi / 3])
    others = 3000.0 * np.array([divmod(k, 20) for k in range(1, 398)])
    tx, rx = np.vstack([30 * corners, others]), np.vstack([27 * np.roll(corners, 1, 0), others + 10])
    network = d2d.Network.from_pairs(tx, rx, channel=d2d.PowerLaw(4), power_dbm=20, noise_dbm=-110)
    problem = d2d.MinAge(network, arrival_rate=0.02, sinr_db=-10)
    power = np.linalg.norm(rx[:3, None] - tx[:3], axis=2) ** -4 * np.where(np.eye(3), 10, 1)
    assert exact_ages(power, 1.0, 0.02).mean() > 70
    for method in ("auto", lambda _: 1.0):
        p = d2d.solve(problem, method).solution.probabilities
        assert exact_ages(power, p[:3], 0.02).max() < 51
        assert (p[3:] == 1).all()


def test_below_rate_1_the_bound_holds_on_the_real_network():
    power = np.eye(3) + 2 * ring(3)
    problem = Case(power, noise=0.1, arrival_rate=0.3).problem
    result = d2d.solve(problem)
    grid = itertools.product((0.5, 0.8, 1), repeat=3)
    assert result.bound < min(exact_ages(power, p, 0.3, noise=0.1).mean() for p in grid)
    # The estimate is within this tolerance of the bound, but nothing proves that the real age is.
    assert d2d.solve(problem, tol=result.gap * 1.01).status == "feasible"


@pytest.mark.parametrize("shape", SHAPES)
def test_a_group_inside_a_large_network_does_as_well_as_alone(shape):
    links = len(SHAPES[shape])
    for rate, strength in itertools.product((0.15, 0.2, 0.34), (4, 30, 1e4)):
        gain = np.eye(300)
        gain[:links, :links] = power = np.eye(links) + strength * SHAPES[shape]
        policy = d2d.solve(Case(gain, noise=1e-9, arrival_rate=rate).problem).solution
        age = exact_ages(power, policy.probabilities[:links], rate).mean()
        assert age < 1.08 * min(exact_ages(power, p, rate).mean() for p in (0.3, 0.45, 0.6, 0.8, 0.95))
        assert age < 1.1 * policy.age[:links].mean()
        assert (policy.probabilities[links:] == 1).all()
