"""The inputs of a user's own model, against the SINRs of the solutions."""

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torch_geometric.loader import DataLoader as GraphLoader

import d2dopt as d2d
from d2dopt import datasets, learned

PAIRS = d2d.random_pairs(12, 0, side_m=200).faded(shadowing_db=4, seed=0)
CELLS = d2d.random_cell(60, 0, cells=3, cellular_users=3, uplink=True)


@pytest.mark.parametrize(
    "problem",
    [
        d2d.MaxLinks(CELLS, sinr_db=np.random.default_rng(0).uniform(0, 9, (60, 60)), cellular_sinr_db=0),
        d2d.MaxLinks(PAIRS, power_control=True, required=PAIRS.links[[3]]),
        d2d.SumRate(PAIRS, weights=np.arange(12), power_control=True),
    ],
)
def test_the_tensors_give_the_solutions_sinrs(problem):
    result = d2d.solve(problem, "wmmse" if isinstance(problem, d2d.SumRate) else "greedy")
    tensors, schedule = learned.to_tensors(problem, result), result.solution
    x, on = tensors["y"], tensors["mask"]
    assert tensors["links"][on].tolist() == schedule.links.tolist() != []
    assert 10 * (tensors["snr"] * x / (1 + tensors["inr"] @ x))[on].log10().numpy() == pytest.approx(
        schedule.sinr_db, abs=1e-3
    )
    cellular = tensors["cellular_snr"] / (1 + tensors["cellular_inr"] @ x)
    assert 10 * cellular.log10().numpy() == pytest.approx(schedule.cellular_sinr_db, abs=1e-3)
    links = tensors["links"].tolist()
    assert tensors["shared"].tolist() == [[a != b and bool({*a} & {*b}) for b in links] for a in links]
    if isinstance(problem, d2d.MaxLinks):
        assert (10 ** (tensors["sinr_db"] / 10)).numpy() == pytest.approx(
            problem.thresholds_of(np.array(links)) + np.zeros(len(links))
        )
        assert tensors["links"][tensors["required"]].tolist() == problem.required_links.tolist()


def test_each_link_on_each_channel_has_an_entry():
    network = PAIRS.mean.on_channels([15, 20]).faded(fading="rayleigh", seed=0)
    result = d2d.solve(problem := d2d.MaxLinks(network, sinr_db=np.linspace(5, 10, 12)), "greedy")
    tensors, graph = learned.to_tensors(problem, result), learned.to_graph(problem, result)
    x, on, schedule = tensors["y"], tensors["mask"], result.solution
    order = tensors["links"][on][:, 0].argsort()
    assert tensors["links"][on][order].tolist() == np.column_stack([schedule.links, schedule.radio_channel]).tolist()
    sinr = (tensors["snr"] * x / (1 + tensors["inr"] @ x))[on][order]
    assert 10 * sinr.log10().numpy() == pytest.approx(schedule.sinr_db, abs=1e-3)
    assert tensors["shared"].nonzero().tolist() == [[link, (link + 12) % 24] for link in range(24)]
    assert graph.sinr_db.numpy() == pytest.approx(np.tile(problem.sinr_db, 2))
    assert d2d.solve(problem, lambda _: graph.links[graph.mask]).objective == result.objective


def test_labels_of_ages_and_frames():
    result = d2d.solve(age := d2d.MinAge(PAIRS, arrival_rate=0.5))
    assert learned.to_tensors(age, result)["y"].numpy() == pytest.approx(result.solution.probabilities)
    result = d2d.solve(frame := d2d.MinFrame(d2d.MaxLinks(PAIRS), demand=[0] + [1] * 11), "greedy")
    slots = {sender: slot for slot, sender, _ in result.solution.assignments.tolist()}
    assert learned.to_tensors(frame, result)["y"].tolist() == [slots.get(link, -1) for link in range(12)]
    with pytest.raises(ValueError, match="its own problem"):
        learned.to_tensors(d2d.MaxLinks(d2d.random_pairs(3, 0)), d2d.solve(d2d.MaxLinks(PAIRS)))


@pytest.mark.parametrize(
    "problem",
    [
        d2d.MinFrame(d2d.MaxLinks(PAIRS, power_control=True)),
        d2d.MinFrame(d2d.MaxLinks(PAIRS.mean.on_channels([11, 15])), hopping=True),
    ],
)
def test_a_frames_target_is_the_slot_whatever_else_it_holds(problem):
    tensors = learned.to_tensors(problem, result := d2d.solve(problem, "greedy"))
    found = torch.column_stack([tensors["y"], tensors["links"][:, :2]])[tensors["mask"]]
    assert sorted(found.tolist()) == sorted(result.solution.assignments.tolist())


@pytest.mark.parametrize("neighbours", [0, 3, None])
def test_the_graph_keeps_the_strongest_couplings(neighbours, monkeypatch):
    monkeypatch.setattr("d2dopt.formulations.links._BLOCK_ENTRIES", 60)
    graph, gain = learned.to_graph(d2d.SumRate(PAIRS), neighbours=neighbours), PAIRS.link_gains()
    ratio = gain / gain.diagonal()[:, None] * (1 - np.eye(12))
    strongest = np.sort(np.argsort(-np.maximum(ratio, ratio.T))[:, : 11 if neighbours is None else neighbours])
    source, target = graph.edge_index.numpy()
    assert source.tolist() == strongest.ravel().tolist()
    expected = np.log10([ratio[target, source], ratio[source, target]]).clip(-6).T
    assert graph.edge_attr[:, :2].numpy() == pytest.approx(expected, abs=1e-5)


def test_networks_without_noise_links_or_a_solution_stay_finite():
    quiet = d2d.MaxLinks(d2d.Network.from_link_gains([[1, 0.1], [0, 0]], power_dbm=0, noise_dbm=-np.inf))
    for problem in quiet, d2d.MaxLinks(d2d.random_cell(1, 0)), d2d.MaxLinks(CELLS, cellular_sinr_db=200):
        graph, batch = learned.to_graph(problem, d2d.solve(problem)), learned.collate([(problem, d2d.solve(problem))])
        assert graph.validate()
        assert all(one.isfinite().all() for one in (graph.x, graph.edge_attr, graph.y, batch["snr"], batch["inr"]))


def test_loaders_take_a_dataset(tmp_path):
    data = datasets.generate("max-links", tmp_path, count=12, devices=(30, 60), cellular_users=(0, 2), workers=0)
    batches = list(DataLoader(data, batch_size=5, shuffle=True))
    assert sorted(label.instance for _, labels in batches for label in labels) == list(range(12))
    assert isinstance(batches[0][0][0], d2d.MaxLinks)

    objectives, counts = [label.objective for _, label in data], [len(problem.candidates) for problem, _ in data]
    batch = next(iter(DataLoader(data, batch_size=12, collate_fn=learned.collate)))
    assert (batch["y"].sum(1).tolist(), batch["valid"].sum(1).tolist()) == (objectives, counts)
    assert torch.equal(batch["inr"][3, : counts[3], : counts[3]], learned.to_tensors(*data[3])["inr"])
    assert batch["inr"][~batch["valid"]].sum() == 0

    graphs = next(iter(GraphLoader(data.map(learned.to_graph), batch_size=12)))
    assert graphs.objective.tolist() == objectives
    assert torch.equal(graphs.links, batch["links"][batch["valid"]])
    assert torch.equal(*graphs.batch[graphs.edge_index])
