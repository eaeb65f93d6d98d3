"""A row must rebuild its problem whole, whatever the user's generator returns."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import d2dopt as d2d
from d2dopt import datasets

RADIO = {"power_dbm": 10, "noise_dbm": -100}


def points(rng, count):
    return rng.uniform(-150, 150, (count, 2))


def cell(rng, **changes):
    settings = {"channel": d2d.PowerLaw(3.2, 5), "base_station": (3, -4), "base_power_dbm": 23, **RADIO}
    return d2d.Network.from_devices(points(rng, 30), cellular_users=points(rng, 3) / 9, **settings | changes)


def pairs(rng, **changes):
    tx = points(rng, 8)
    return d2d.Network.from_pairs(tx, tx + points(rng, 8) / 9, **{"channel": d2d.ITU1411(5e9), **RADIO} | changes)


def gains(rng, size):
    return 10 ** rng.uniform(-11, -7, (size, size)) + 1e-6 * np.eye(size)


def measured_cell(rng, size):
    return {
        "base_gain": 10 ** rng.uniform(-13, -11, size),
        "base_power_dbm": 27,
        "cellular_gain": 10 ** rng.uniform(-11, -9, (2, size)),
        "cellular_base_gain": [1e-9, 2e-9],
    }


def own_channel(distance):
    return 1 / (1 + distance**3.5)


def with_required(rng):
    network = pairs(rng)
    return d2d.MaxLinks(network, weights=rng.random(8), required=d2d.MaxLinks(network).candidates[:1])


def with_shadowed_cell(rng):
    network, measured = cell(rng), RADIO | measured_cell(rng, 30)
    return d2d.MaxLinks(replace(network, cellular=d2d.Network.from_device_gains(gains(rng, 30), **measured).cellular))


HEIGHTS = {"base_height_m": 25, "cellular_height_m": 1.5}
GENERATORS = {
    "several cellular users": lambda rng: d2d.MaxLinks(cell(rng, cellular_noise_dbm=[-90, -95, -99]), 3, [1, 2, 3]),
    "per-device radios": lambda rng: d2d.MaxLinks(
        cell(rng, power_dbm=rng.uniform(0, 20, 30), noise_dbm=rng.uniform(-110, -90, 30), cellular_noise_dbm=-97), 0
    ),
    "matrices": lambda rng: d2d.MaxLinks(cell(rng), rng.uniform(-5, 5, (30, 30)), weights=rng.random((30, 30))),
    "given links": lambda rng: d2d.MaxLinks(cell(rng, links=[(5, 1), (1, 2), (9, 3)]), [-40, -30, -35], weights=2),
    "margins": lambda rng: d2d.MaxLinks(cell(rng, direct_gain_db=4), -5, 0, margin_db=2, max_outage=0.3),
    "required links": with_required,
    "edited cell": with_shadowed_cell,
    "names": lambda rng: d2d.MaxLinks(cell(rng, names=[f"=é{number}" for number in range(30)]), 0),
    "heights": lambda rng: d2d.MaxLinks(cell(rng, height_m=rng.uniform(1, 30, 30), **HEIGHTS), 0),
    "own channel": lambda rng: d2d.MaxLinks(cell(rng, channel=own_channel, direct_gain_db=3), 0),
    "own channel at heights": lambda rng: d2d.MaxLinks(cell(rng, channel=own_channel, height_m=2, **HEIGHTS), 0),
    "device gains": lambda rng: d2d.MaxLinks(
        d2d.Network.from_device_gains(gains(rng, 9), **RADIO, **measured_cell(rng, 9)), 3
    ),
    "link gains": lambda rng: d2d.MaxLinks(
        d2d.Network.from_link_gains(gains(rng, 7), **RADIO, **measured_cell(rng, 7))
    ),
    "infeasible": lambda rng: d2d.MaxLinks(cell(rng), cellular_sinr_db=200),
    "no devices": lambda rng: d2d.MaxLinks(d2d.random_cell(0, rng)),
    "age": lambda rng: d2d.MinAge(pairs(rng, power_dbm=rng.uniform(5, 15, 8)), 0.5, 1, rng.random(8), rng.random(8)),
    "age with a base station": lambda rng: d2d.MinAge(pairs(rng, base_station=(0, 900), base_power_dbm=20)),
    "age at heights": lambda rng: d2d.MinAge(pairs(rng, height_m=rng.uniform(1, 5, 8))),
    "age on own channel": lambda rng: d2d.MinAge(pairs(rng, channel=own_channel)),
    "age with spare devices": lambda rng: d2d.MinAge(
        d2d.Network.from_devices(points(rng, 7), channel=d2d.PowerLaw(), links=[(4, 1), (0, 6)], **RADIO)
    ),
    "age from gains": lambda rng: d2d.MinAge(d2d.Network.from_link_gains(gains(rng, 6), **RADIO)),
}
MIXED = [name for name in GENERATORS if not name.startswith("age")]


def physics(problem):
    """What any method could learn of a problem, by another route than the one that checks rows as they are made."""
    network = problem.network
    if isinstance(problem, d2d.MinAge):
        return (
            problem.links,
            problem.outage.matrix,
            problem.solo_success,
            problem.weight,
            problem.idle_slots,
            network.xy,
        )
    terms = problem.terms
    return *terms, problem.shares(terms, terms), problem.cellular_share, problem.required_links, network.xy


@pytest.mark.parametrize("names", [*([name] for name in GENERATORS), MIXED], ids=[*GENERATORS, "mixed"])
def test_a_problem_comes_back_whole(tmp_path, names):
    made = {}

    def generator(rng, instance):
        made[instance] = GENERATORS[names[instance % len(names)]](rng)
        return made[instance]

    datasets.generate(generator, tmp_path, count=2 + len(names), workers=0)
    for problem, label in datasets.verify(tmp_path):
        original = made.pop(label.instance)
        for rebuilt, given in zip(physics(problem), physics(original), strict=True):
            assert rebuilt is given or rebuilt == pytest.approx(given, rel=1e-11, abs=0)
        assert problem.network.names == original.network.names
        assert label.objective == pytest.approx(d2d.solve(original).objective)
    assert not made


def test_levels_read_as_they_were_given(tmp_path):
    datasets.generate(lambda rng: d2d.MaxLinks(cell(rng, power_dbm=17.3)), tmp_path, count=9, workers=0)
    table = pd.read_parquet(tmp_path / "data")
    assert table[["power_dbm", "base_power_dbm", "noise_dbm"]].drop_duplicates().to_numpy().tolist() == [
        [17.3, 23, -100]
    ]


def test_a_generator_may_reuse_its_arrays(tmp_path):
    weights = np.empty(8)

    def generator(rng, instance):
        weights[:] = 1 + instance
        return d2d.MaxLinks(pairs(rng), weights=weights)

    dataset = datasets.generate(generator, tmp_path, count=20, workers=0)
    assert [problem.weights[0] for problem, _ in dataset] == list(range(1, 21))


class Variant(d2d.MaxLinks):
    pass


class OwnNetwork(d2d.Network):
    pass


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        (lambda rng: d2d.MaxLinks(OwnNetwork(**vars(cell(rng)))), "problem.network cannot be stored"),
        (lambda rng: d2d.MaxLinks(cell(rng, channel=lambda d: rng.random(d.shape))), "draws random numbers"),
        (lambda rng: d2d.MaxLinks(d2d.random_cell(6000, rng, channel=own_channel)), "gain matrix .* at most 5,000"),
        (lambda rng: Variant(cell(rng)), "MaxLinks and no subclass, got Variant"),
        (cell, "must be a MaxLinks, .* got Network"),
        (lambda rng: d2d.MaxLinks(d2d.random_cell(9)), "draw every random number from the generator"),
    ],
)
def test_what_cannot_be_stored_is_refused_at_once(tmp_path, generator, message):
    with pytest.raises((ValueError, TypeError), match=message):
        datasets.generate(generator, tmp_path / "set", count=5, workers=0)
    assert not (tmp_path / "set").exists()


def test_a_rare_random_channel_is_refused_too(tmp_path):
    def generator(rng, instance):
        return d2d.MaxLinks(pairs(rng, channel=(lambda d: rng.random(d.shape)) if instance == 37 else own_channel))

    with pytest.raises(ValueError, match=r"(?s)draws random numbers.*at instance 37"):
        datasets.generate(generator, tmp_path, count=50, workers=0)


def test_kinds_do_not_mix(tmp_path):
    def generator(rng, instance):
        return (d2d.MinAge if instance else d2d.MaxLinks)(pairs(rng))

    with pytest.raises(ValueError, match="one kind of problem"):
        datasets.generate(generator, tmp_path, count=2, workers=0)
