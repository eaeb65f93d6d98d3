import numpy as np
import pytest
import torch

import d2dopt as d2d
from d2dopt import learned
from d2dopt.learned import rbm
from d2dopt.learned.draft import Draft, most_promising_first


def cell(devices, seed, **settings):
    return d2d.MaxLinks(d2d.random_cell(devices, seed), **settings)


def fit(problem, positions):
    return not d2d.solve(problem, lambda _: problem.candidates[list(positions)]).repaired


def total(problems, method):
    return sum(d2d.solve(problem, method).objective for problem in problems)


@pytest.mark.parametrize("settings", [{}, {"max_outage": 0.3}])
def test_a_draft_offers_exactly_what_still_fits(settings):
    problem = d2d.MaxLinks(d2d.random_cell(110, 3, cellular_users=2), 5, **settings)
    draft, rng = Draft(problem, 1_000), np.random.default_rng(0)
    while draft.offer(1_000):
        accepted, others = draft.accepted.tolist(), np.flatnonzero(draft.mask() == 0)
        assert sorted(draft.offered) == [link for link in others if fit(problem, [*accepted, link])]
        draft.accept(rng.permutation(len(draft.offered)), 3)
    assert len(draft.accepted) > 1
    assert fit(problem, draft.accepted)


@pytest.mark.parametrize(
    ("name", "devices", "share"), [("dbn", 100, 0.94), ("gnn", 100, 0.96), ("gnn", 200, 0.96), ("stepwise", 100, 0.98)]
)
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
    assert np.array_equal(model(d2d.MaxLinks(network)), model(d2d.MaxLinks(measured)))


@pytest.mark.parametrize("network", [d2d.random_cell(900, 0), d2d.random_pairs(1_300, 0, side_m=1_000)])
def test_past_one_window_the_network_earns_its_links_and_leaves_no_room(network):
    problem = d2d.MaxLinks(network)
    result = d2d.solve(problem, learned.pretrained("gnn"))
    assert not result.repaired
    assert d2d.solve(problem, lambda _: result.proposal.astype(float)).objective == result.objective
    for control in learned.LinkNetwork(), lambda _: -np.argsort(most_promising_first(problem)):
        assert d2d.solve(problem, control).objective < result.objective


@pytest.mark.parametrize("name", ["gnn", "robust"])
def test_the_graph_network_builds_on_required_links(name):
    free = cell(150, 1)
    weakest = free.terms.sensitivity.argmax()
    chosen = np.flatnonzero(learned.pretrained(name)(cell(150, 1, required=free.candidates[[weakest]])))
    assert weakest in chosen
    assert fit(free, chosen)
    assert len(chosen) > 2


def test_with_errors_in_the_gains_the_robust_model_delivers_more_than_the_exact_solver():
    truths = [d2d.MaxLinks(d2d.random_pairs(60, seed).faded(6, seed=seed)) for seed in range(20)]
    methods = ["auto", learned.pretrained("robust")]
    runs = d2d.compare(truths, methods, observe=lambda problem: problem.network.mean, workers=0)
    delivered = runs.groupby("method", observed=True)["objective"].sum()
    assert delivered["robust"] > delivered["auto"]


def test_power_control_acknowledgements_and_several_channels_are_refused_by_name():
    network, model = d2d.random_pairs(5, 0), learned.pretrained("gnn")
    for problem, name in [
        (d2d.MaxLinks(network, power_control=True), "power_control"),
        (d2d.MaxLinks(network, two_way=True), "two_way"),
        (d2d.MaxLinks(network.on_channels(2)), "channel"),
    ]:
        with pytest.raises(ValueError, match=name):
            d2d.solve(problem, model)
        with pytest.raises(ValueError, match=name):
            learned.train(model, [problem] * 2)


@pytest.mark.parametrize("name", ["dbn", "gnn", "robust"])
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
