import json
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from link_oracle import random_instance

import d2dopt as d2d
from d2dopt.solvers.frame.heaviest import HeaviestSlot, sweeps
from d2dopt.solvers.frame.solve import _verified
from d2dopt.solvers.max_links.table import make_table


def given_link_instances(seeds):
    for seed in seeds:
        instance = random_instance(seed, pairs=5)
        if instance.links is not None:
            yield seed, replace(instance, sinr_db=instance.sinr_db + 6 * (seed % 3))


def shortest_by_enumeration(schedules, demand):
    """Some slot serves the first link that still waits, so try each of those."""

    @cache
    def slots_for(left):
        waiting = [link for link, slots in left if slots]
        options = {
            tuple((link, max(0, slots - (link in on))) for link, slots in left)
            for on in schedules
            if waiting and waiting[0] in on
        }
        return 1 + min(map(slots_for, options)) if waiting else 0

    return slots_for(tuple(demand.items()))


def service(frame):
    return Counter(tuple(link) for slot in frame.slots for link in slot.links.tolist())


def conflict_problem(size, edges):
    gain = np.eye(size)
    gain[tuple(np.transpose(edges))] = 1
    return d2d.MaxLinks(d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=-90))


def test_frames_match_enumeration(seeds):
    seen = Counter()
    for seed, instance in given_link_instances(seeds(300)):
        links = list(map(tuple, instance.links.tolist()))
        demand = np.random.default_rng(seed).integers(0, 3, len(links)) if seed % 2 else np.ones(len(links), int)
        frame = d2d.solve_frame(instance.problem(), demand, work_limit=0.3)
        schedules = [frozenset(schedule) for schedule in instance.schedules()]
        seen[frame.status] += 1
        if not schedules:
            assert (frame.status, frame.slots, frame.objective) == ("infeasible", (), None)
            continue
        possible = frozenset().union(*schedules)
        wanted = {link: slots for link, slots in zip(links, demand.tolist(), strict=True) if slots}
        served = {link: slots for link, slots in wanted.items() if link in possible}
        assert frame.bound <= len(frame) == shortest_by_enumeration(schedules, served) <= frame.first_fit, seed
        assert (frame.status == "optimal") == (frame.bound == len(frame))
        assert all(frozenset(map(tuple, slot.links.tolist())) in schedules for slot in frame.slots)
        assert all(service(frame)[link] >= slots for link, slots in served.items())
        assert set(map(tuple, frame.unserved.tolist())) == wanted.keys() - possible
        seen.update(unserved=len(frame.unserved) > 0, beat_first_fit=len(frame) < frame.first_fit)
    assert min(seen["infeasible"], seen["unserved"], seen["beat_first_fit"]) > 0
    assert seen["feasible"] + seen["time_limit"] <= seen["optimal"] / 50


def test_heaviest_slot_matches_enumeration(seeds):
    for seed in seeds(60):
        instance = replace(random_instance(seed, devices=6, pairs=7), required=())
        problem = instance.problem()
        if problem.terms.weight.any():
            table = make_table(problem, np.arange(len(problem.candidates)))
            table = table._replace(weight=table.weight / instance.optimum())
            slots = [problem.locate(np.array(links, int).reshape(-1, 2)) for links in instance.schedules()]
            for cap in (2.0, 0.7):
                search = HeaviestSlot(table, sweeps(table, 8)[seed % 8], cap)
                while search.links_left:
                    search.run(1e-7)  # So short that it has to resume in mid-branch.
                assert search.value == pytest.approx(max(search.weight[slot].sum() for slot in slots))
                assert search.value == pytest.approx(min(cap, 1))
                assert search.weight.min() >= -1e-8
                assert all(instance.feasible(problem.candidates[slot]) for slot in search.slots)


@pytest.mark.parametrize(("demand", "slots"), [(1, 3), (2, 5), (1_000, 2_500)])
def test_relaxation_beats_cliques_on_a_ring_of_five(demand, slots):
    frame = d2d.solve_frame(conflict_problem(5, [(i, (i + 1) % 5) for i in range(5)]), demand)
    assert (len(frame), frame.bound, frame.status) == (slots, slots, "optimal")
    assert set(service(frame).values()) == {demand}


def test_a_gap_that_no_bound_closes_is_not_called_optimal_and_does_not_wait():
    import networkx as nx

    graph = nx.mycielski_graph(4)  # It needs 4 colours, and 2.9 fractional ones.
    frame = d2d.solve_frame(conflict_problem(len(graph), list(graph.edges)))
    assert (len(frame), frame.bound, frame.status) == (4, 3, "feasible")


def test_interference_that_only_adds_up_is_bounded():
    gain = np.full((12, 12), 0.04) + 0.96 * np.eye(12)  # At 10 dB a link bears two others and not three.
    frame = d2d.solve_frame(d2d.MaxLinks(d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=-90)))
    assert (len(frame), frame.bound) == (4, 4)


def test_papers_pairs_are_proved_and_beat_first_fit():
    frame = d2d.solve_frame(d2d.MaxLinks(d2d.random_pairs(100, seed=6)), work_limit=3)
    assert frame.status == "optimal"
    assert len(frame) < frame.first_fit
    assert len(service(frame)) == 100
    assert min(slot.margin_db.min() for slot in frame.slots) >= 0
    assert len(json.loads(json.dumps(frame.to_dict()))["slots"]) == len(frame)


def test_limits_give_a_valid_frame_and_work_limits_repeat():
    problem = d2d.MaxLinks(d2d.random_pairs(250, seed=0))
    hurried = d2d.solve_frame(problem, time_limit=0)
    assert (hurried.status, len(hurried), len(service(hurried))) == ("time_limit", hurried.first_fit, 250)
    one, other = (d2d.solve_frame(problem, work_limit=0.15).to_dict() | {"runtime": 0} for _ in range(2))
    assert one == other


def test_a_slot_that_fails_the_check_loses_no_link():
    slots = _verified(conflict_problem(3, [(0, 1)]), [np.arange(3)])
    assert [slot.links[:, 0].tolist() for slot in slots] == [[0, 2], [1]]


def test_links_that_never_work_are_listed():
    network = d2d.Network.from_link_gains(np.diag([1e-15, 0]), power_dbm=0, noise_dbm=-90, names="abcd")
    frame = d2d.solve_frame(d2d.MaxLinks(network))
    assert (len(frame), frame.status) == (0, "optimal")
    assert [str(why).split(":")[0] for why in frame.why_unserved] == [
        "a -> c is too weak alone",
        "b -> d is too weak alone",
    ]


@pytest.mark.parametrize(
    ("demand", "message"),
    [(-1, "zero or more"), (1.5, "whole"), ([1, 2], "one value per given link"), (np.nan, "finite"), (1e9, "at most")],
)
def test_bad_demand(demand, message):
    with pytest.raises(ValueError, match=message):
        d2d.solve_frame(d2d.MaxLinks(d2d.random_pairs(3, seed=0)), demand)


def test_bad_problems():
    with pytest.raises(ValueError, match="given links"):
        d2d.solve_frame(d2d.MaxLinks(d2d.random_cell(10, seed=0)))
    with pytest.raises(TypeError, match="MaxLinks"):
        d2d.solve_frame(d2d.random_pairs(3, seed=0))
    with pytest.raises(ValueError, match="at most 10,000"):
        d2d.solve_frame(d2d.MaxLinks(d2d.random_pairs(10_001, seed=0)))
