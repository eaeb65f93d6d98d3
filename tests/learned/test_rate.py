import numpy as np
import pytest

import d2dopt as d2d
from d2dopt import learned


def total(problems, method):
    return sum(d2d.solve(problem, method).objective for problem in problems)


def pairs(count, links=40, **settings):
    return [d2d.SumRate(d2d.random_pairs(links, seed), **settings) for seed in range(count)]


def test_the_shipped_model_is_near_the_optimum_and_ahead_of_fplinq():
    problems = pairs(20, snr_gap_db=6)
    ours = total(problems, learned.pretrained("rate"))
    assert ours > 0.98 * total(problems, "search")
    assert ours > total(problems, "fplinq") > total(problems, learned.RateNetwork())


def test_with_power_control_it_is_ahead_of_wmmse_and_of_itself_without():
    problems, model = pairs(20, power_control=True), learned.pretrained("rate")
    assert total(problems, model) > max(total(problems, "wmmse"), total(pairs(20), model))


def test_it_follows_weights_whatever_their_unit():
    weights, model = np.random.default_rng(0).lognormal(0, 1, 40) * (np.arange(40) > 4), learned.pretrained("rate")
    problems = pairs(5, weights=weights)
    assert total(problems, model) > 0.97 * total(problems, "search")
    assert not model(problems[0])[:5].any()
    assert np.array_equal(model(problems[0]), model(pairs(1, weights=1e30 * weights)[0]))


@pytest.mark.parametrize("power_control", [False, True])
def test_it_allows_for_cellular_users_and_shared_devices(power_control):
    cells = [d2d.random_cell(seed=seed, links=40, cellular_users=2) for seed in range(5)]
    radio = {"channel": d2d.PowerLaw(3), "power_dbm": 10, "noise_dbm": -100}
    xy = np.random.default_rng(0).uniform(0, 300, (20, 2))
    chain = d2d.Network.from_devices(xy, links=[(k, k + 1) for k in range(19)], **radio)
    for networks in cells, [chain]:
        problems = [d2d.SumRate(network, power_control=power_control) for network in networks]
        assert total(problems, learned.pretrained("rate")) > 0.85 * total(problems, "search")


@pytest.mark.parametrize("power_control", [False, True])
@pytest.mark.parametrize("gains", [[[1e-20]], [[1e30]], [[0, 1], [1, 1]], [[1e20, 1e30], [1e30, 1e20]]])
def test_extreme_gains_still_give_a_rate(gains, power_control):
    network = d2d.Network.from_link_gains(gains, power_dbm=0, noise_dbm=0)
    assert d2d.solve(d2d.SumRate(network, power_control=power_control), learned.pretrained("rate")).objective > 0


def test_a_limit_leaves_out_rounds_and_too_much_is_refused_at_once():
    model, (problem,) = learned.pretrained("rate"), pairs(1, 200)
    hurried = d2d.solve(problem, model, work_limit=0)
    assert hurried.status == "time_limit"
    assert hurried.objective > 0.7 * d2d.solve(problem, model).objective
    with pytest.raises(ValueError, match="time_limit is too short"):
        d2d.solve(pairs(1, 3_000)[0], model, time_limit=0.1)
    with pytest.raises(ValueError, match=r"links for the rate network must be at most 3,?000"):
        d2d.solve(pairs(1, 3_001)[0], model)
