"""MaxLinks with acknowledgements, against enumeration in watts."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from mesh_oracle import LABELS, random_mesh

import d2dopt as d2d
from d2dopt.solvers.max_links import portfolio


def two_way_mesh(seed, devices, channels=1):
    mesh = random_mesh(seed, devices, two_way=True, hopping=False, power_control=False)
    return replace(mesh, gain=mesh.gain[:channels], sinr_db=mesh.sinr_db - 3)


def schedules(mesh, options, chosen=()):
    yield chosen
    fitting = [link for link in options if mesh.slot_fits((*chosen, link))]
    for place, link in enumerate(fitting):
        yield from schedules(mesh, fitting[place + 1 :], (*chosen, link))


def valid(mesh, schedule):
    rows = list(zip(map(tuple, schedule.links.tolist()), schedule.radio_channel, strict=True))
    on = [[link for link, own in rows if own == LABELS[lane]] for lane in mesh.lanes]
    heard = all(mesh.heard_both_ways(lane, links, [1] * len(links)) for lane, links in enumerate(on))
    return heard and len(set(schedule.links.ravel())) == schedule.links.size


def test_every_method_against_enumeration(seeds, monkeypatch):
    mattered = 0
    for seed in seeds(10):
        monkeypatch.setattr(portfolio, "MAX_TINY_LINKS", 63 * (seed % 3 == 0))
        mesh = two_way_mesh(seed, 11) if seed % 4 else two_way_mesh(seed, 7, channels=2)
        weights = np.random.default_rng(seed).integers(1, 4, (mesh.devices, mesh.devices))
        best = max(sum(weights[to, by] for by, to in links) for links in schedules(mesh, mesh.usable()))
        problem = mesh.problem(weights=weights)
        for method, options in [
            ("auto", {}),
            ("milp", {}),
            ("milp", {"strengthen": False}),
            ("search", {}),
            ("greedy", {}),
        ]:
            result = d2d.solve(problem, method, **options)
            assert valid(mesh, result.solution)
            assert not result.repairs
            assert method in ("search", "greedy") or (result.status, result.objective) == ("optimal", best)
        mattered += d2d.solve(replace(problem, two_way=False)).objective > best
    assert mattered > 2


def test_the_tree_agrees_with_highs_where_interference_adds_up(seeds):
    for seed in seeds(3):
        problem = d2d.MaxLinks(d2d.random_pairs(40, seed).faded(fading="rayleigh", seed=seed), 12, two_way=True)
        ours, theirs = d2d.solve(problem), d2d.solve(problem, "milp", strengthen=False)
        assert (ours.status, ours.objective) == (theirs.status, theirs.objective) == ("optimal", ours.bound)


@pytest.mark.parametrize("method", ["greedy", "search"])
def test_many_links_are_accepted_both_ways(method):
    network = d2d.random_pairs(900, seed=0)
    result = d2d.solve(d2d.MaxLinks(network, 5, two_way=True), method, work_limit=0.2)
    links = result.solution.links
    for rows, reported in ((links, result.solution.sinr_db), (links[:, ::-1], result.solution.ack_sinr_db)):
        watts = network.link_gains(rows) * network.power_w[0]
        sinr = watts.diagonal() / (watts.sum(axis=1) - watts.diagonal() + network.noise_w[0])
        assert np.allclose(10 * np.log10(sinr), reported)
        assert reported.min() >= 5
    assert len(links) > 50
    assert not result.repairs


def test_conflicts_and_explanations_cover_the_acknowledgements(seeds):
    by_acknowledgement = 0
    for seed in seeds(6):
        problem = (mesh := two_way_mesh(seed, 10)).problem()
        graph, usable = d2d.conflict_graph(problem), mesh.usable()
        assert sorted(graph) == usable
        assert all(graph.has_edge(*pair) != mesh.slot_fits(pair) for pair in combinations(usable, 2))
        schedule = d2d.solve(problem, "greedy").solution
        active = set(map(tuple, schedule.links.tolist()))
        for why in d2d.explain(schedule, [(a, b) for a in range(10) for b in range(10) if a != b]):
            rest = active - set(map(tuple, why.blockers.tolist())) - {why.link}
            assert mesh.slot_fits((*rest, why.link)) == (why.link in usable)
            assert (why.cause == "on") == (why.link in active)
            by_acknowledgement += "acknowledgement" in why.text
    assert by_acknowledgement


def test_required_links_must_be_heard_back():
    network = d2d.Network.from_device_gains([[0, 1], [100, 0]], power_dbm=0, noise_dbm=0)
    assert "too weak" in d2d.solve(d2d.MaxLinks(network, required=[(0, 1)], two_way=True)).infeasibility.reason


def test_what_cannot_work_is_refused_by_name():
    with pytest.raises(ValueError, match="two_way cannot be combined with power_control"):
        d2d.MaxLinks(d2d.random_pairs(3, seed=0), two_way=True, power_control=True)
    with pytest.raises(ValueError, match="gains back to the senders"):
        d2d.MaxLinks(d2d.Network.from_link_gains([[1]], power_dbm=0, noise_dbm=-90), two_way=True)
