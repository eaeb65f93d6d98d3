import itertools

import numpy as np
import pytest
from channel_oracle import random_site

import d2dopt as d2d

METHODS = d2d.kind_of(d2d.SumRate).methods


def best_on_off(site, weight):
    def rate(channel, links):
        return np.dot([weight[link] for link in links], np.log2(1 + site.sinr(channel, links, np.ones(len(links)))[0]))

    every = site.schedules(lambda channel, links: site.sinr(channel, links, np.ones(len(links)))[1] >= 10)
    return max(sum(rate(channel, links) for channel, links in enumerate(chosen)) for chosen in every)


@pytest.mark.parametrize("power_control", [False, True])
def test_every_method_against_enumeration(seeds, power_control):
    for seed in seeds(10):
        site, rng = random_site(seed, pairs=4, free=False), np.random.default_rng(seed)
        weight = dict(zip(map(tuple, site.links.tolist()), rng.choice([0, 1, 1, 2.5], len(site.links)), strict=True))
        problem = d2d.SumRate(site.network, list(weight.values()), power_control=power_control)
        if d2d.solve(problem, "greedy").status == "infeasible":
            continue
        best = best_on_off(site, weight)
        for method in (*METHODS, lambda problem: np.ones(len(problem.links))):
            result = d2d.solve(problem, method, tol=1e-3 if power_control else None, work_limit=1)
            rates, links = np.log2(1 + site.measured(result.solution)), result.solution.links.tolist()
            assert result.objective == pytest.approx(np.dot([weight[tuple(link)] for link in links], rates))
            assert callable(method) or not result.repairs
            assert power_control or result.objective <= best + 1e-9
            if method == "auto":
                assert result.status == "optimal"
                assert result.objective >= best * (1 - 1e-6)
                again = d2d.solve(problem, lambda _, answer=result.solution: answer)
                assert (again.objective, again.repairs) == (result.objective, ())


def test_pairs_that_cannot_share_a_channel_get_the_matching(seeds):
    """Each user's channel then takes one pair, at the most power that the user bears."""
    for seed in seeds(3):
        rng, pairs, users = np.random.default_rng(seed), 5, 3
        own, to_user = rng.uniform(1, 100, (users, pairs)), rng.uniform(0.1, 3, (users, pairs))
        gain = np.where(np.eye(pairs), own[:, :, None], 1e9)
        cell = {"base_gain": 0, "base_power_dbm": 0, "cellular_gain": to_user, "cellular_base_gain": 20}
        network = d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=0, **cell)
        rates = np.log2(1 + own * np.minimum(1, 1 / to_user))
        best = max(rates[range(users), chosen].sum() for chosen in itertools.permutations(range(pairs), users))
        result = d2d.solve(d2d.SumRate(network, power_control=True), tol=1e-4)
        assert (result.status, result.objective) == ("optimal", pytest.approx(best))


@pytest.mark.parametrize("method", ["search", "fplinq", "wmmse", "greedy"])
def test_more_channels_give_more_rate_where_a_table_holds_them_apart(method):
    network = d2d.random_pairs(70, seed=0, side_m=300)
    one, three = (d2d.solve(d2d.SumRate(network.on_channels(count)), method) for count in (1, 3))
    assert three.objective > 1.4 * one.objective
    assert set(three.solution.radio_channel) == {0, 1, 2}


def test_labels_and_the_pyomo_model_hold_the_channels(tmp_path):
    import pyomo.environ as pyo

    for problem, label in d2d.datasets.generate("sum-rate", tmp_path, count=2, links=6, radio_channels=2, workers=0):
        result, model = d2d.solve(problem, lambda _, label=label: label.solution), d2d.pyomo_model(problem)
        assert (result.objective, result.repairs) == (pytest.approx(label.objective), ())
        for row in np.column_stack([result.solution.links, result.solution.radio_channel]).tolist():
            model.x[tuple(row)].set_value(1)
        assert pyo.value(model.objective) == pytest.approx(label.objective)
        assert d2d.compare([problem], {"all on": lambda _: np.ones(6)}, workers=0)["error"].tolist() == [""]
