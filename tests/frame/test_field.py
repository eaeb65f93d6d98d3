"""Explanations, and outage against simulated fading."""

from collections import Counter

import numpy as np
import pytest
from link_oracle import cell_instance, random_instance

import d2dopt as d2d


def test_explanations_are_true(seeds):
    seen = Counter()
    for seed in seeds(80):
        instance = random_instance(seed, devices=6, pairs=6)
        result = d2d.solve(instance.problem(), "greedy")
        if result.status == "infeasible":
            continue
        active = list(map(tuple, result.solution.links.tolist()))[: None if seed % 4 else -1]
        schedule = d2d.Schedule(result.solution.problem, np.array(active, int).reshape(-1, 2))
        for why in d2d.explain(schedule):
            seen[why.cause] += 1
            blockers = set(map(tuple, why.blockers.tolist()))
            assert why.link not in active
            assert blockers <= set(active)
            assert (why.cause == "fits") == instance.feasible([*active, why.link])
            assert instance.feasible([*set(active) - blockers, why.link]) == instance.feasible([why.link])
            if instance.feasible([why.link]):
                assert (why.cause == "shares_device") == any(set(why.link) & set(link) for link in active)
            else:
                assert why.cause in ("too_weak", "hurts_cellular_user")
    assert set(seen) == {"too_weak", "shares_device", "blocked", "hurts_cellular_user", "fits"}


def test_explanations_use_names():
    xy = [(0, 0), (10, 0), (12, 0), (22, 0), (1e5, 0)]
    links = [(0, 1), (2, 3), (1, 2), (3, 4)]
    network = d2d.Network.from_devices(
        xy, channel=d2d.PowerLaw(), power_dbm=0, noise_dbm=-100, links=links, names="abcde"
    )
    result = d2d.solve(d2d.MaxLinks(network, required=[(0, 1)]), "greedy")
    assert list(map(str, d2d.explain(result))) == [
        "c -> d would break a -> b",
        "b -> c shares a device with a -> b",
        "d -> e is too weak alone: its SINR is -50.0 dB and it needs 10 dB",
    ]
    assert [why.cause for why in d2d.explain(result, [("a", "b"), (2, 3)])] == ["on", "blocked"]
    for asked, message in [(("a", "z"), "no device is named 'z'"), (("a", "c"), "a -> c is not a link")]:
        with pytest.raises(ValueError, match=message):
            d2d.explain(result, [asked])
    with pytest.raises(ValueError, match="no schedule to explain"):
        d2d.explain(d2d.solve(d2d.MaxLinks(network, required=links[:2]), "greedy"))


@pytest.mark.parametrize("max_outage", [0.05, None])
def test_outage_matches_simulated_fading(max_outage):
    rng, draws, missed = np.random.default_rng(0), 20_000, []
    for seed in range(4):
        network = d2d.random_cell(200, seed)
        schedule = d2d.solve(d2d.MaxLinks(network, max_outage=max_outage), "greedy").solution
        instance, count = cell_instance(network), len(schedule)
        # The last row is the cellular user and the last column the base station, so the diagonal is what is wanted.
        senders, receivers = np.vstack([schedule.links, (200, 200)]).T
        mean_mw = instance.gain[receivers][:, senders] * 10 ** (instance.power_dbm[senders] / 10)
        heard = mean_mw * rng.exponential(size=(draws, count + 1, count + 1))
        signal = heard.diagonal(axis1=1, axis2=2)
        share = (signal < 10 * (heard.sum(axis=2) - signal + 1e-10)).mean(axis=0)
        reported = np.append(schedule.outage, schedule.cellular_outage)
        assert (np.abs(share - reported) <= 4 * np.sqrt(reported * (1 - reported) / draws) + 1e-4).all()
        missed.extend(share)
    assert len(missed) > 10
    assert (max(missed) <= 0.05 + 4 * np.sqrt(0.05 * 0.95 / draws)) == (max_outage is not None)
