"""What a user's function may return, and what that means."""

import numpy as np
import pytest
import torch

import d2dopt as d2d

APART = np.diag([1.0, 1e-30, 1.0, 1.0])  # Nothing interferes, and link 1 is too weak.


def problem_of(gain, **options):
    return d2d.MaxLinks(d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=-100), **options)


def senders(problem, answer):
    return d2d.solve(problem, lambda _: answer).solution.links[:, 0].tolist()


@pytest.mark.parametrize("per_given_link", [False, True])
@pytest.mark.parametrize(
    "form",
    [list, np.array, torch.tensor, lambda mask: np.array(mask, int), lambda mask: np.array(mask)[:, None]],
)
def test_a_mask_is_a_schedule(form, per_given_link):
    mask = [False, False, True, False] if per_given_link else [False, True, False]
    assert senders(problem_of(APART), form(mask)) == [2]
    assert senders(problem_of(APART), form([False] * len(mask))) == []


def test_a_mask_is_only_pruned():
    gain = APART.copy()
    gain[0, 2] = 1.0
    result = d2d.solve(problem_of(gain), lambda _: np.array([True, True, True, False]))
    assert result.solution.links.tolist() == [[0, 4]]
    assert result.repairs == ("dropped links that are not candidates: 1 -> 5", "dropped links that did not fit: 2 -> 6")


def test_a_mask_of_two_links_is_not_a_row():
    assert senders(problem_of(np.eye(2)), [[False, True]]) == [1]


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        lambda scores: np.array(scores)[:, None],
        lambda scores: np.array(scores)[None],
        lambda scores: torch.tensor(scores, requires_grad=True)[:, None],
        lambda scores: torch.tensor(scores, dtype=torch.bfloat16),
    ],
)
def test_minus_infinity_leaves_a_link_off(form):
    assert senders(problem_of(APART), form([-np.inf, -5.0, 0.0])) == [2, 3]
    assert senders(problem_of(APART), form([0.0, 9.0, -np.inf, 1.0])) == [0, 3]
    assert senders(problem_of(APART, required=[(0, 4)]), form([-np.inf] * 3)) == [0]


def test_arrays_follow_the_given_order():
    xy, links = [(0, 0), (10, 0), (12, 0), (22, 0), (900, 0), (9e5, 0)], [(4, 5), (2, 3), (0, 1)]
    network = d2d.Network.from_devices(xy, links=links, channel=d2d.PowerLaw(3), power_dbm=0, noise_dbm=-100)
    problem = d2d.MaxLinks(network, weights=[50, 9, 1])
    assert problem.candidates.tolist() == [[2, 3], [0, 1]]
    for answer in ([50, 9, 1], [9, 1], [False, True, False], [True, False]):
        assert d2d.solve(problem, lambda _, answer=answer: answer).objective == 9
    with pytest.raises(ValueError, match=r"per candidate \(2\) or per given link \(3\)"):
        d2d.solve(problem, lambda _: np.ones(4))


def fixed_length_pairs(rng):
    return d2d.MaxLinks(d2d.random_pairs(30, rng, side_m=300, shortest_m=30, longest_m=30))


def conflict_graph_only(rng):
    return problem_of(np.maximum(rng.random((30, 30)) < 0.1, np.eye(30)))


@pytest.mark.parametrize("draw", [fixed_length_pairs, conflict_graph_only])
@pytest.mark.parametrize(("method", "instances"), [("auto", 600), ("search", 600), ("greedy", 600), ("milp", 60)])
def test_numbering_says_nothing_about_a_label(draw, method, instances):
    rng, on = np.random.default_rng(0), np.zeros((instances, 30))
    for label in on:
        label[d2d.solve(draw(rng), method).solution.links[:, 0]] = 1
    deviations = (on.mean(axis=0) - on.mean()) / np.sqrt(on.var() / instances)
    assert np.abs(deviations).max() < 4
    assert abs(deviations[:10].sum() - deviations[-10:].sum()) < 4 * np.sqrt(20)


@pytest.mark.parametrize("method", ["auto", "search", "greedy", "milp"])
def test_the_seed_decides_between_identical_links(method):
    labels = [[d2d.solve(problem_of(np.ones((3, 3))), method, seed=seed).solution.links[0, 0] for seed in range(20)]]
    labels += [[d2d.solve(problem_of(np.ones((3, 3))), method, seed=seed).solution.links[0, 0] for seed in range(20)]]
    assert labels[0] == labels[1]
    assert set(labels[0]) == {0, 1, 2}
