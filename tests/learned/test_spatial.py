import numpy as np
import pytest
import torch
from torch.nn.functional import conv2d

import d2dopt as d2d
from d2dopt import learned
from d2dopt.learned import neighbours, spatial


def pairs_at(xy):
    return d2d.Network.from_pairs(*np.split(xy, 2), channel=d2d.ITU1411(), power_dbm=40, noise_dbm=-102)


def test_the_maps_equal_three_convolutions_of_the_grid():
    rng, model, links = np.random.default_rng(0), learned.SpatialScheduler().double(), 40
    model.log_filters.data += torch.tensor(rng.normal(0, 0.5, (3, 15, 15)))
    problem, p = d2d.MinAge(d2d.random_pairs(links, 0)), torch.tensor(rng.random(links))
    layouts = model.layouts([problem])
    maps = spatial.read_maps(layouts, model.couplings(layouts), p)

    margin = 21  # Keeps what a convolution carries over the edge of the 125 x 125 cells.
    cells = (problem.network.xy[problem.links.T] * 125 / 500).astype(int) + margin
    for link in (0, 17):
        expected = []
        for counted, reader in (cells, cells[::-1]):
            grid = torch.zeros(1, 125 + 2 * margin, 125 + 2 * margin, dtype=torch.float64)
            for other in set(range(links)) - {link}:
                grid[0, *counted[other]] += p[other]
            for weights in model.filters():
                grid = conv2d(grid, weights[None, None], padding="same")
                expected.append(grid[0, *reader[link]])
        assert expected[-1] > 0
        torch.testing.assert_close(maps[:, link], torch.stack(expected))


def test_it_has_the_papers_shape():
    model = learned.SpatialScheduler(follow_threshold=False)
    shapes = [tuple(each.shape) for name, each in model.named_parameters() if "bias" not in name]
    assert shapes == [(3, 15, 15), (30, 10), (30, 30), (1, 30)]


def test_the_order_of_links_and_the_origin_do_not_matter():
    model, xy = learned.pretrained("spatial"), d2d.random_pairs(80, 0).xy
    order = np.random.default_rng(0).permutation(80)
    moved = xy[np.concatenate([order, order + 80])] + [-4e5, 5e6]
    assert model(d2d.MinAge(pairs_at(moved))) == pytest.approx(model(d2d.MinAge(pairs_at(xy)))[order], rel=1e-3)


@pytest.mark.parametrize(
    ("rate", "weight", "within"), [(1, 1, 1.03), (0.5, 1, 1.06), (0.2, 1, 1.06), (1, 0.1, 1.07), (1, 0.01, 1.06)]
)
def test_the_shipped_model_is_near_auto(rate, weight, within):
    model = learned.pretrained("spatial")
    problems = [d2d.MinAge(d2d.random_pairs(200, seed), rate, weight) for seed in range(3)]
    ours, best = (sum(d2d.solve(problem, method).objective for problem in problems) for method in (model, "auto"))
    assert ours < within * best


@pytest.mark.parametrize("sinr_db", [-5, 8, 20])
def test_the_shipped_model_follows_the_threshold(sinr_db):
    problem = d2d.MinAge(d2d.random_pairs(300, 0), sinr_db=sinr_db)
    assert d2d.solve(problem, learned.pretrained("spatial")).objective < 1.05 * d2d.solve(problem).objective


@pytest.mark.parametrize(("links", "rate", "weight"), [(1, 1, 1), (2, 1e-9, 1), (30, 1, 0)])
def test_settings_outside_the_trained_range_still_give_a_policy(links, rate, weight):
    result = d2d.solve(d2d.MinAge(d2d.random_pairs(links, 0), rate, weight), learned.pretrained("spatial"))
    assert np.isfinite(result.objective)


def test_a_link_that_does_not_count_stays_silent():
    problem = d2d.MinAge(d2d.random_pairs(3, 0), weights=[1, 0, 1])
    assert (learned.pretrained("spatial")(problem) > 0).tolist() == [True, False, True]


def test_it_needs_positions():
    problem = d2d.MinAge(d2d.Network.from_link_gains(np.eye(3), power_dbm=0, noise_dbm=-90))
    with pytest.raises(ValueError, match="needs positions"):
        learned.SpatialScheduler()(problem)


def test_too_dense_a_layout_is_refused(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_NEIGHBOURS", 100)
    with pytest.raises(ValueError, match="too dense"):
        learned.SpatialScheduler()(d2d.MinAge(d2d.random_pairs(100, 0)))
