"""Where other programs find the splits, and what becomes of a dataset of format version 1."""

import errno
import json
import os
import re
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from d2dopt import datasets

STORED = Path(__file__).with_name("version_1")
AGES = {"links": 6, "side_m": 150, "arrival_rate": [0.5, 1], "workers": 0}


def splits_on_the_card(path):
    """The instances that Hugging Face puts in each split, which are those of the files that the card's header lists."""
    header = (path / "README.md").read_text().split("---")[1]
    listed = re.findall(r"\{split: (\w+), path: (\S+)\}", header)
    assert header.count("data/") == len(listed)
    return {
        split: [row for file in sorted(path.glob(pattern)) for row in pq.read_table(file)["instance"].to_pylist()]
        for split, pattern in listed
    }


def our_splits(path):
    splits = {
        name: [label.instance for _, label in datasets.load(path, name)] for name in ("train", "validation", "test")
    }
    return {name: rows for name, rows in splits.items() if rows}


def stored_rows(path):
    tables = datasets.load(path).tables()
    return [
        {name: one for name, one in row.items() if one is not None} for table in tables for row in table.to_pylist()
    ]


def test_the_card_lists_the_files_of_each_split_that_has_rows(tmp_path):
    for count, splits in (2, 1), (5, 2), (40, 3):
        datasets.generate("max-links", tmp_path, count=count, devices=3, shard_size=16, workers=0)
        assert splits_on_the_card(tmp_path) == our_splits(tmp_path)
        assert len(our_splits(tmp_path)) == splits
        with (tmp_path / "README.md").open("a") as card:
            card.write("A note of the user's.\n")
    assert (tmp_path / "README.md").read_text().count("A note") == 3


@pytest.mark.parametrize("name", ["max_links", "min_age", "own_generator"])
def test_an_upgrade_changes_no_value(tmp_path, name):
    datasets.upgrade(path := shutil.copytree(STORED / name, tmp_path / name))
    assert stored_rows(path) == stored_rows(STORED / name)
    assert splits_on_the_card(path) == our_splits(STORED / name)
    assert json.loads((path / "manifest.json").read_text())["format_version"] == 2
    assert len(datasets.verify(path)) == 3


def test_version_1_is_left_alone_until_it_is_extended(tmp_path):
    path = shutil.copytree(STORED / "min_age", tmp_path / "old")
    datasets.generate("min-age", path, count=3, **AGES)
    for file in (STORED / "min_age").rglob("*.*"):
        assert (path / file.relative_to(STORED / "min_age")).read_bytes() == file.read_bytes()
    with pytest.raises(ValueError, match="its side_m is 150"):
        datasets.generate("min-age", path, count=9, **AGES | {"side_m": 151})
    for count in (9, 12):
        datasets.generate("min-age", path, count=count, **AGES)
    new = datasets.generate("min-age", tmp_path / "new", count=12, **AGES).path
    assert stored_rows(path) == stored_rows(STORED / "min_age") + stored_rows(new)[3:]
    assert splits_on_the_card(path) == our_splits(new)
    assert len(datasets.verify(path, workers=0)) == pq.read_table(path / "data").num_rows == 12


@pytest.mark.parametrize(("owner", "step"), [(os, "fsync"), (Path, "replace")])
@pytest.mark.parametrize("survived", range(3))
def test_an_interrupted_upgrade_loses_nothing(tmp_path, monkeypatch, owner, step, survived):
    path, working, calls = shutil.copytree(STORED / "min_age", tmp_path / "set"), getattr(owner, step), iter(range(99))

    def failing(*arguments):
        if next(calls) >= survived:
            raise OSError(errno.ENOSPC, "No space left on device")
        return working(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, failing)
        with pytest.raises(OSError, match="No space"):
            datasets.upgrade(path)
    assert stored_rows(path) == stored_rows(STORED / "min_age")
    datasets.upgrade(path)
    assert len(datasets.verify(path)) == 3
    assert splits_on_the_card(path) == {"train": [0, 1, 2]}
