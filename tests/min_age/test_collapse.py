"""No method's answer collapses when it is simulated."""

import numpy as np
import pytest
from age_oracle import Case

import d2dopt as d2d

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
    assert simulated(problem, result.solution) < 1.15 * result.bound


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
        assert result.objective < 1.7 * d2d.solve(problem).bound
