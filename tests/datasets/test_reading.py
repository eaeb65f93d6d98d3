"""Loading, verifying and exporting."""

import hashlib
import json
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import loadmat

from d2dopt import datasets
from d2dopt.datasets import matlab
from d2dopt.datasets.columns import FORMAT_VERSION

# Written in format version 1. Every later release must open them, so never write them again.
STORED = Path(__file__).with_name("version_1")


def numbers(dataset):
    return [label.instance for _, label in dataset]


def tamper(path, change):
    """Change the only shard and keep its checksum true, as a faulty writer would."""
    (file,) = (path / "data").iterdir()
    pq.write_table(change(pq.read_table(file)), file)
    manifest = json.loads((path / "manifest.json").read_text())
    manifest["shards"][0]["sha256"] = hashlib.sha256(file.read_bytes()).hexdigest()
    (path / "manifest.json").write_text(json.dumps(manifest))


@pytest.fixture
def cells(tmp_path):
    return datasets.generate("max-links", tmp_path / "cells", count=3, workers=0)


@pytest.mark.parametrize("name", ["max_links", "min_age", "own_generator"])
def test_the_stored_datasets_open_and_verify(name):
    assert numbers(datasets.verify(STORED / name)) == [0, 1, 2]


def test_splits_are_disjoint_stable_and_stored(tmp_path):
    grow = partial(datasets.generate, "max-links", tmp_path, devices=2, shard_size=64, workers=0)
    grow(count=100)
    early = numbers(datasets.load(tmp_path, "test"))
    grow(count=300)
    splits = {name: numbers(datasets.load(tmp_path, name)) for name in ("train", "validation", "test")}
    assert [len(split) for split in splits.values()] == pytest.approx([240, 30, 30], abs=2)
    assert splits["test"][: len(early)] == early
    assert early[:4] == [8, 21, 29, 42]  # Other projects rely on these never moving.
    stored = pq.read_table(tmp_path / "data").sort_by("instance")["split"].to_pylist()
    assert splits == {name: [row for row, own in enumerate(stored) if own == name] for name in splits}
    train = datasets.load(tmp_path, "train")
    assert numbers(train.part(1, 3)) == splits["train"][1::3]
    assert numbers(train.first(100).part(1, 2).part(2, 7)) == splits["train"][:100][1::2][2::7]
    assert len(train.part(0, 7).first(20)) == 20
    with pytest.raises(ValueError, match="split must be one of train, validation, test"):
        datasets.load(tmp_path, "val")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"objective": 99.0, "bound": 99.0}, "instance 2: its objective is stored as 99"),
        ({"sinr_db": 60.0}, "instance 2: its label is not feasible"),
        ({"link_tx": [0], "link_rx": [100]}, "instance 2: .* device numbers"),
        ({"bound": 1.0}, "instance 2: .* beats its bound"),
        ({"bound": None}, "instance 2: its status is optimal, but"),
        ({"status": "infeasible"}, "instance 2: its status is infeasible, but it is feasible"),
        ({"cellular_sinr_db": 200.0}, "instance 2: its status is optimal, but it is infeasible"),
        ({"instance": 1}, "column instance"),
        ({"split": "test"}, "column split"),
    ],
)
def test_verify_finds_a_wrong_row(cells, changes, message):
    def change(table):
        rows = table.to_pylist()
        rows[2] |= changes
        return pa.Table.from_pylist(rows, table.schema)

    tamper(cells.path, change)
    with pytest.raises(ValueError, match=message):
        datasets.verify(cells.path)


def test_verify_finds_a_wrong_policy(tmp_path):
    datasets.generate("min-age", tmp_path, count=1, links=30, workers=0)
    tamper(tmp_path, lambda t: pa.Table.from_pylist([t.to_pylist()[0] | {"probability": [0.5] * 30}], t.schema))
    with pytest.raises(ValueError, match="instance 0: its objective"):
        datasets.verify(tmp_path)


def test_damaged_missing_and_strange_files_are_named(cells):
    (file,) = (cells.path / "data").iterdir()
    file.write_bytes(file.read_bytes().replace(b"optimal", b"optimaL"))
    for read in (datasets.verify, lambda path: list(datasets.load(path))):
        with pytest.raises(ValueError, match=f"{file.name} does not match its checksum"):
            read(cells.path)
    copy = file.rename(file.with_name("copy.parquet"))
    with pytest.raises(ValueError, match=r"copy\.parquet is not part of the dataset"):
        datasets.verify(cells.path)
    copy.unlink()
    with pytest.raises(ValueError, match=f"{file.name} is missing"):
        datasets.verify(cells.path)
    with pytest.raises(ValueError, match=r"no manifest\.json; its parent"):
        datasets.load(cells.path / "data")


def test_a_newer_format_is_refused_by_name(cells):
    newer = FORMAT_VERSION + 1
    tamper(cells.path, lambda table: table.replace_schema_metadata({"d2dopt_format_version": str(newer)}))
    with pytest.raises(ValueError, match=f"parquet has format version {newer}"):
        list(datasets.load(cells.path))
    (cells.path / "manifest.json").write_text(json.dumps({"format": "d2dopt-dataset", "format_version": newer}))
    with pytest.raises(ValueError, match=f"manifest.json has format version {newer}"):
        datasets.load(cells.path)


def test_the_card_explains_every_column(cells):
    card = (cells.path / "README.md").read_text()
    assert f"format version {FORMAT_VERSION}" in card
    assert all(f"| `{name}` |" in card for name in pq.read_table(cells.path / "data").schema.names)


def test_matlab_numbers_devices_from_one(cells, tmp_path):
    datasets.to_matlab(cells.path, tmp_path / "cells.mat")
    stored = loadmat(tmp_path / "cells.mat")
    for row, (problem, label) in enumerate(cells):
        assert stored["device_x"][row].tolist() == problem.network.xy[:, 0].tolist()
        assert stored["link_rx"][row, 0].ravel().tolist() == (label.solution[:, 1] + 1).tolist()
        assert (stored["objective"][row, 0], stored["status"][row, 0][0]) == (label.objective, "optimal")
    assert stored["format_version"].item() == FORMAT_VERSION
    with pytest.raises(ValueError, match="exists"):
        datasets.to_matlab(cells, tmp_path / "cells.mat")


def test_matlab_takes_ragged_and_null_columns(tmp_path):
    datasets.to_matlab(STORED / "own_generator", tmp_path / "own.mat")
    stored = loadmat(tmp_path / "own.mat")
    assert [cell.size for cell in stored["gain"].ravel()] == [0, 16, 0]
    assert np.isnan(stored["exponent"].ravel()).tolist() == [False, True, False]
    assert stored["device_name"][0, 0].ravel()[1].item() == "b"


def test_matlab_refuses_what_it_could_not_read(cells, tmp_path, monkeypatch):
    monkeypatch.setattr(matlab, "MAX_BYTES", 1500)
    with pytest.raises(ValueError, match=r"dataset\.part\(i, 3\)"):
        datasets.to_matlab(cells, tmp_path / "cells.mat")
    assert not (tmp_path / "cells.mat").exists()
    datasets.to_matlab(cells.part(0, 3), tmp_path / "cells.mat")
