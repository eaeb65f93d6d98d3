"""Drawn gains and several cells in datasets."""

import numpy as np
import pandas as pd
import pytest

import d2dopt as d2d

RADIO = {"power_dbm": 10, "noise_dbm": -100}
CELLS = {"cells": 3, "cellular_users": 4}


def measured(rng, uplink):
    cells = {"base_gain": rng.random((5, 2)) * 1e-11, "base_power_dbm": [30, 33], "uplink": uplink}
    cells |= {"cellular_gain": rng.random((3, 5)) * 1e-11, "cellular_base_gain": 10 ** rng.uniform(-12, -6, (3, 2))}
    return d2d.Network.from_link_gains(10 ** rng.uniform(-11, -6, (5, 5)), **RADIO, **cells).faded(6, "rayleigh", rng)


NETWORKS = [
    lambda rng: d2d.random_cell(12, rng, **CELLS, base_power_dbm=[30, 20, 25], shadowing_db=8, correlation_m=30),
    lambda rng: d2d.random_cell(links=6, seed=rng, **CELLS, uplink=True, cellular_power_dbm=[1, 2, 3, 4]),
    lambda rng: d2d.random_cell(6, rng, cells=2, cellular_users=0, uplink=True),
    lambda rng: d2d.random_pairs(6, rng).faded(8, seed=2**63 - 1).faded(fading="rician", rician_k_db=4, seed=rng),
    lambda rng: d2d.random_cell(12, rng, **CELLS, channel=d2d.TR38901("UMa", 2e9, seed=3), fading="rayleigh"),
    lambda rng: d2d.random_cell(
        12, rng, **CELLS, base_channel=d2d.TR38901("UMi", line_of_sight=False, shadowing=False)
    ),
    lambda rng: d2d.random_cell(12, rng, channel=d2d.TR38901("UMi"), base_channel=d2d.ITU1411(), uplink=True),
    lambda rng: d2d.random_cell(12, rng, **CELLS, base_channel=lambda d: d**-3.3, uplink=True, shadowing_db=4),
    lambda rng: d2d.random_cell(12, rng, **CELLS, channel=lambda d: d**-3.3, shadowing_db=4, correlation_m=9),
    lambda rng: d2d.random_cell(12, rng, noise_dbm=-np.inf),
    lambda rng: measured(rng, uplink=False),
    lambda rng: measured(rng, uplink=True),
]


def gains(network):
    cellular, links = network.cellular, np.arange(6).reshape(3, 2) if network.links is None else None
    parts = cellular.at_devices_w, cellular.signal_w, cellular.interference_w, cellular.gain, cellular.noise_w
    return np.concatenate([network.link_gains(links).ravel(), *(part.ravel() for part in parts)])


def test_rows_hold_seeds_and_give_the_same_gains(tmp_path):
    made = {}

    def generator(rng, instance):
        made[instance] = NETWORKS[instance](rng)
        return d2d.MaxLinks(made[instance], 0, -30)

    d2d.datasets.generate(generator, tmp_path, count=len(NETWORKS), workers=0)
    for problem, label in d2d.datasets.verify(tmp_path):
        original = made.pop(label.instance)
        assert gains(problem.network) == pytest.approx(gains(original), rel=1e-13, abs=0)
        assert problem.network.fading == original.fading
    assert not made
    table = pd.read_parquet(tmp_path / "data").sort_values("instance")
    assert table["gain"].isna().tolist() == [True] * 8 + [False, True, False, False]


@pytest.mark.parametrize("size", [{"devices": 9}, {"links": 5}])
def test_rows_can_hold_the_drawn_gains_for_other_readers(tmp_path, size):
    settings = {"cells": (1, 3), "cellular_users": 2, "uplink": [False, True], "shadowing_db": (4, 8), **size}
    for count in (3, 8):
        dataset = d2d.datasets.generate(
            "max-links", tmp_path, count=count, workers=0, store_gains=True, cellular_sinr_db=-20, **settings
        )
    rows = pd.read_parquet(tmp_path / "data").sort_values("instance").itertuples()
    for row, (problem, _) in zip(rows, dataset, strict=True):
        network, devices = problem.network, np.arange(problem.network.devices)
        right = network.link_gains() if "links" in size else network.paths.between(devices, devices) * (1 - np.eye(9))
        assert np.array_equal(row.drawn_gain, right.ravel())
        power_w = 10 ** ((row.cellular_power_dbm if row.uplink else row.base_power_dbm) / 10 - 3)
        wanted = row.drawn_cellular_base_gain.reshape(2, row.cells)[[0, 1], row.serving_station]
        assert power_w * wanted == pytest.approx(network.cellular.signal_w, rel=1e-12, abs=0)
    with pytest.raises(ValueError, match="store_gains"):
        d2d.datasets.generate("max-links", tmp_path, count=9, workers=0, cellular_sinr_db=-20, **settings)
