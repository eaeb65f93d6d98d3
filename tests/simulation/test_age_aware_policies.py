"""Policies that see the ages beat the best one that does not."""

import numpy as np
import pytest
from age_oracle import Case

import d2dopt as d2d


@pytest.mark.parametrize(("rate", "threshold", "central"), [(1, 0.65, 0.5), (0.1, 0.95, 0.7), (0.02, 1.02, 1.02)])
def test_the_share_of_the_stationary_age(rate, threshold, central):
    problem = d2d.MinAge(d2d.random_pairs(300, 0), rate)
    stationary = d2d.simulate(problem, d2d.solve(problem).solution, 20_000).mean_age
    assert d2d.simulate(problem, d2d.threshold_access(problem), 10_000).mean_age < threshold * stationary
    assert d2d.simulate(problem, d2d.max_weight(problem), 3_000).mean_age < central * stationary


def test_max_weight_takes_turns_among_links_that_block_each_other():
    problem = Case(np.where(np.eye(5), 1, 1e9), noise=1e-20, weights=[1, 1, 1, 1, 0]).problem
    run = d2d.simulate(problem, d2d.max_weight(problem), 400)
    assert run.mean_age == pytest.approx(2.5)
    assert run.throughput == pytest.approx([0.25, 0.25, 0.25, 0.25, 0])
    assert d2d.simulate(problem, d2d.threshold_access(problem)).mean_age < d2d.solve(problem).objective
    with pytest.raises(ValueError, match="for 5 links"):
        d2d.simulate(Case([[1]]).problem, d2d.max_weight(problem))
