import itertools

import numpy as np
import pytest

import d2dopt as d2d
from d2dopt import learned
from d2dopt.learned import stepwise
from d2dopt.learned.stepwise_graph import Remainder, lightest_first


def cell(devices, seed, **settings):
    return d2d.MaxLinks(d2d.random_cell(devices, seed), **settings)


def fit(problem, positions):
    return not d2d.solve(problem, lambda _: problem.candidates[list(positions)]).repaired


def total(problems, method):
    return sum(d2d.solve(problem, method).objective for problem in problems)


@pytest.mark.parametrize("seed", range(4))
def test_the_graph_offers_what_fits_and_marks_the_pairs_that_do_not(seed):
    problem = d2d.MaxLinks(d2d.random_cell(70, seed, cellular_users=2))
    everything = np.arange(len(problem.candidates))
    remainder = Remainder(problem, everything)
    remainder.accept(np.random.default_rng(seed).permutation(everything)[:2])
    accepted, offered = remainder.accepted.tolist(), remainder.offered.tolist()
    assert offered == [link for link in everything if fit(problem, [*accepted, link])]
    conflict = remainder.graph().edges[0]
    for a, b in itertools.permutations(range(len(offered)), 2):
        assert conflict[a, b] == (not fit(problem, [*accepted, offered[a], offered[b]]))


def test_the_links_that_the_graph_network_switches_on_need_no_repair_and_leave_no_room():
    problem = cell(150, 0)
    scores = learned.GraphNetwork()(problem)
    assert np.array_equal(d2d.solve(problem, lambda _: scores).solution.links, problem.candidates[scores > 0.5])


@pytest.mark.parametrize(("window", "shortlist"), [(stepwise.WINDOW, stepwise.SHORTLIST), (40, 80)])
def test_the_graph_network_builds_on_required_links(monkeypatch, window, shortlist):
    monkeypatch.setattr(stepwise, "WINDOW", window)
    monkeypatch.setattr(stepwise, "SHORTLIST", shortlist)
    free = cell(150, 1)
    weakest = free.terms.sensitivity.argmax()
    problem, model = cell(150, 1, required=free.candidates[[weakest]]), learned.GraphNetwork(layers=1)
    chosen = np.flatnonzero(model(problem) > 0.5)
    assert weakest in chosen
    assert fit(free, chosen)
    assert len(chosen) > 1


def test_past_its_shortlist_even_a_poor_network_does_as_well_as_the_load_order(monkeypatch):
    problems, untrained = [cell(200, seed) for seed in range(3)], learned.GraphNetwork()
    by_load = total(problems, lambda problem: -np.argsort(lightest_first(problem)))
    assert total(problems, untrained) < by_load
    monkeypatch.setattr(stepwise, "WINDOW", 40)
    monkeypatch.setattr(stepwise, "SHORTLIST", 60)
    assert total(problems, untrained) >= by_load
