"""One network, written as every quantity in every container, must come back the same."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import d2dopt as d2d

LOSS = np.array([[50, 60, 95], [61, 51, 96], [97, 98, 52.0]])
GAIN = 10 ** (-LOSS / 10)
STORED = {
    "gain": GAIN,
    "gain_db": -LOSS,
    "loss_db": LOSS,
    "rssi_dbm": 7 - LOSS,
    "amplitude": np.sqrt(GAIN) * np.exp(1j * LOSS),
}
RADIO = {"power_dbm": 10, "noise_dbm": -100}


def frame(values, names):
    return pd.DataFrame(values, names, names)


CONTAINERS = {
    "a.npy": np.save,
    "a.npz": lambda path, values: np.savez_compressed(path, H=values, seeds=[1, 2]),
    "a.mat": lambda path, values: scipy.io.savemat(path, {"H": values, "note": "ab"}, do_compression=True),
    "version 4.mat": lambda path, values: scipy.io.savemat(path, {"H": values}, format="4"),
    "sparse.mat": lambda path, values: scipy.io.savemat(path, {"H": scipy.sparse.csc_array(values)}),
    "bare.txt": np.savetxt,
    "named.csv": lambda path, values: frame(values, list("abc")).to_csv(path),
    "numbered.csv": lambda path, values: frame(values, [1, 2, 3]).to_csv(path),
    "with ids.csv": lambda path, values: frame(values, [60, 7, 95]).to_csv(path, index_label="node"),
    "top only.csv": lambda path, values: frame(values, [0, 1, 2]).to_csv(path, index=False, sep=";"),
}
FRAMES = {
    "bare": pd.DataFrame,
    "names on top": lambda values: pd.DataFrame(values, columns=list("abc")),
    "names in a column": lambda values: frame(values, list("abc")).reset_index(names="node"),
    "columns shuffled": lambda values: frame(values, [5, 9, 7])[[7, 5, 9]],
}


@pytest.mark.parametrize("holds", STORED)
@pytest.mark.parametrize("container", [*CONTAINERS, *FRAMES])
def test_every_quantity_in_every_container(tmp_path, container, holds):
    source = FRAMES[container](STORED[holds].T) if container in FRAMES else tmp_path / container
    CONTAINERS.get(container, lambda *_: None)(source, STORED[holds].T)
    options = RADIO | {"holds": holds, "rows": "transmitters", "survey_power_dbm": 7 if holds == "rssi_dbm" else None}
    three, apart = np.arange(3), ~np.eye(3, dtype=bool)
    links = d2d.read_site(source, between="links", **options).network
    np.testing.assert_allclose(links.received_w(three + 3, three), GAIN / 100)
    devices = d2d.read_site(source, between="devices", **options).network
    np.testing.assert_allclose(devices.received_w(three, three)[apart], GAIN[apart] / 100)


@pytest.mark.parametrize("container", ["a.npy", "a.npz", "a.mat"])
@pytest.mark.parametrize(("count", "axis"), [(1, 0), (1, -1), (5, 0), (5, -1), (3, 0), (3, -1)])
def test_a_matrix_is_chosen_from_a_stack(tmp_path, container, count, axis):
    gains = np.random.default_rng(0).exponential(size=(count, 3, 3))  # Fading alone, so that some are over 1.
    CONTAINERS[container](tmp_path / container, np.stack(gains, axis))
    choice = {"index": count - 1} if count > 1 else {}
    choice |= {"stack_axis": "last" if axis else "first"} if count == 3 else {}
    network = d2d.read_site(tmp_path / container, between="links", rows="receivers", **choice, **RADIO).network
    np.testing.assert_allclose(network.received_w(np.arange(3, 6), np.arange(3)), gains[-1] / 100)


def test_an_unheard_pair_arrives_at_the_stated_level_and_is_no_link(tmp_path):
    np.save(tmp_path / "a.npy", [[0, 60, np.nan], [60, 0, np.inf], [np.nan, np.inf, 0]])
    network = d2d.read_site(tmp_path / "a.npy", holds="loss_db", missing_dbm=-70, **RADIO).network
    assert network.received_w(np.array([2]), np.array([0, 1]))[0] == pytest.approx([1e-10, 0], abs=1e-20)
    assert network.links.tolist() == [[0, 1], [1, 0]]


def test_a_table_of_devices_names_a_bare_matrix_and_matches_a_named_one(tmp_path):
    np.save(tmp_path / "a.npy", LOSS)
    for source, names in [(tmp_path / "a.npy", "abc"), (frame(LOSS, list("abc")), "cab")]:
        devices = pd.DataFrame({"name": list(names), "power": 0})
        network = d2d.read_site(source, devices=devices, holds="loss_db", rows="receivers", **RADIO).network
        assert network.signal_w(np.array([network.link("c", "a")])) / GAIN[0, 2] == pytest.approx(1e-3)
