import itertools

import numpy as np
import pytest
import torch

import d2dopt as d2d
from d2dopt import learned
from d2dopt.learned import gnn, rbm
from d2dopt.learned.graph import Remainder, lightest_first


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


@pytest.mark.parametrize(("name", "devices", "share"), [("dbn", 100, 0.94), ("gnn", 100, 0.98), ("gnn", 200, 0.95)])
def test_the_shipped_models_are_near_the_optimum(name, devices, share):
    problems = [cell(devices, seed) for seed in range(2_000 // devices)]
    assert total(problems, learned.pretrained(name)) >= share * total(problems, "auto")


def test_the_graph_network_follows_weights():
    rng, model = np.random.default_rng(0), learned.pretrained("gnn")
    problems = [cell(120, seed, weights=rng.lognormal(0, 1, (120, 120))) for seed in range(8)]

    def blind(problem):
        return model(d2d.MaxLinks(problem.network))

    assert total(problems, blind) < 0.9 * total(problems, model)
    assert total(problems, model) > 0.95 * total(problems, "auto")


def test_the_graph_network_reads_gains_as_it_reads_positions():
    network, model = d2d.random_pairs(60, 0), learned.pretrained("gnn")
    received = network.received_w(network.links[:, 1], network.links[:, 0])
    np.fill_diagonal(received, network.signal_w(network.links))
    measured = d2d.Network.from_link_gains(received, power_dbm=30, noise_dbm=10 * np.log10(network.noise_w[0]) + 30)
    scores = [model(d2d.MaxLinks(each), rescore=False) for each in (network, measured)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_the_links_that_the_graph_network_switches_on_need_no_repair_and_leave_no_room():
    problem = cell(150, 0)
    scores = learned.GraphNetwork()(problem)
    assert np.array_equal(d2d.solve(problem, lambda _: scores).solution.links, problem.candidates[scores > 0.5])


@pytest.mark.parametrize(("window", "shortlist"), [(gnn.WINDOW, gnn.SHORTLIST), (40, 80)])
def test_the_graph_network_builds_on_required_links(monkeypatch, window, shortlist):
    monkeypatch.setattr(gnn, "WINDOW", window)
    monkeypatch.setattr(gnn, "SHORTLIST", shortlist)
    free = cell(150, 1)
    weakest = free.terms.sensitivity.argmax()
    problem, model = cell(150, 1, required=free.candidates[[weakest]]), learned.pretrained("gnn")
    chosen = np.flatnonzero(model(problem) > 0.5)
    assert weakest in chosen
    assert fit(free, chosen)
    assert len(chosen) >= d2d.solve(problem).objective - 2 > 1


def test_past_its_shortlist_even_a_poor_network_does_as_well_as_the_load_order(monkeypatch):
    problems, untrained = [cell(200, seed) for seed in range(3)], learned.GraphNetwork()
    by_load = total(problems, lambda problem: -np.argsort(lightest_first(problem)))
    assert total(problems, untrained) < by_load
    monkeypatch.setattr(gnn, "WINDOW", 40)
    monkeypatch.setattr(gnn, "SHORTLIST", 60)
    assert total(problems, untrained) >= by_load


@pytest.mark.parametrize("name", ["dbn", "gnn"])
@pytest.mark.parametrize("settings", [{"sinr_db": 200}, {"weights": 0}, {"cellular_sinr_db": 200}])
def test_nothing_to_gain_is_no_error(name, settings):
    problem, model = cell(100, 0, **settings), learned.pretrained(name)
    assert np.isfinite(model(problem)).all()
    assert not d2d.solve(problem, model).objective


@pytest.mark.parametrize("inputs", ["features", "distances"])
def test_a_senders_links_share_its_score_and_the_shorter_comes_first(inputs):
    problem = cell(100, 0)
    scores, (senders, receivers) = learned.DBN(inputs=inputs)(problem), problem.candidates.T
    length = np.linalg.norm(problem.network.xy[senders] - problem.network.xy[receivers], axis=1)
    own = senders == np.bincount(senders).argmax()
    assert own.sum() > 1
    assert np.ptp(scores[own]) < 1e-9
    assert (np.diff(scores[own][np.argsort(length[own])]) < 0).all()


def test_the_papers_input_holds_every_candidate_and_so_nothing_of_the_label():
    problem = cell(100, 0)
    matrix = learned.DBN(inputs="distances").encode(problem).visible.reshape(101, 101)
    assert np.array_equal(np.argwhere(matrix[:100, :100]), problem.candidates)
    assert matrix.max() == 1


def test_the_dbn_does_not_depend_on_how_devices_are_numbered():
    network, model = d2d.random_cell(100, 3), learned.pretrained("dbn")
    reversed_network = d2d.Network.from_devices(
        network.xy[::-1], channel=d2d.PowerLaw(3), power_dbm=10, noise_dbm=-100, base_station=(0, 0),
        base_power_dbm=30, cellular_users=network.cellular.user_xy,
    )  # fmt: skip
    first, second = (np.sort(model(d2d.MaxLinks(each))) for each in (network, reversed_network))
    assert first == pytest.approx(second, abs=1e-5)


def test_the_dbn_refuses_another_size():
    with pytest.raises(ValueError, match="exactly 100 devices, got 99"):
        d2d.solve(cell(99, 0), learned.pretrained("dbn"))


def test_contrastive_divergence_finds_the_patterns_in_its_data():
    patterns = torch.tensor([[1.0, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]]).repeat(8, 1)
    torch.manual_seed(0)
    layer, visible_bias = torch.nn.Linear(6, 4), torch.zeros(6)
    errors = [rbm.contrast(layer, visible_bias, patterns) for _ in range(600)]
    assert errors[0] > 0.2
    assert np.mean(errors[-20:]) < 0.03
