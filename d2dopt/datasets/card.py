"""The dataset card: what a reader without d2dopt needs in order to use the columns."""

import json
import re
from collections.abc import Mapping

from d2dopt.atomic import write_whole
from d2dopt.catalogue.entries import ProblemKind
from d2dopt.datasets.columns import FORMAT_VERSION, SPLITS, Column
from d2dopt.datasets.folder import CARD, Folder
from d2dopt.datasets.network_columns import NOTES

_DATA_FILES = re.compile(rb"  data_files:(?: data/\*\.parquet\r?\n|\r?\n(?:  - \{split: \w+, path: \S+\}\r?\n)+)")


def write_card(folder: Folder, kind: ProblemKind, columns: Mapping[str, Column]) -> None:
    """The card is written once, so that what the user adds to it stays."""
    if not (folder.path / CARD).exists():
        write_whole(folder.path / CARD, _card(folder, kind, columns).encode())
    list_splits(folder)


def list_splits(folder: Folder) -> None:
    """Keep the card's list of splits true, unless the user has written another."""
    if folder.format_version > 1 and folder.shards and (folder.path / CARD).exists():
        old = (folder.path / CARD).read_bytes()
        if (new := _DATA_FILES.sub(_data_files(folder).encode(), old, count=1)) != old:
            write_whole(folder.path / CARD, new)


def _data_files(folder: Folder) -> str:
    """Where Hugging Face finds each split. It fails on a split that has no file."""
    splits = [split for split in SPLITS if any(file.file.endswith(f"-{split}.parquet") for file in folder.files)]
    lines = "".join(f"  - {{split: {split}, path: data/*-{split}.parquet}}\n" for split in splits)
    return f"  data_files:\n{lines}" if splits else "  data_files: data/*.parquet\n"


def _card(folder: Folder, kind: ProblemKind, columns: Mapping[str, Column]) -> str:
    listed = "\n".join(
        f"| `{name}` | {'list of ' * column.is_list}{column.dtype} | {column.unit} | {column.meaning} |"
        for name, column in columns.items()
        if name in folder.columns
    )
    better = "more" if kind.maximise else "less"
    definition = (
        kind.definition or f"Each row is a wireless network. The aim is {kind.summary}, and {better} is better."
    )
    return f"""\
---
configs:
- config_name: default
{_data_files(folder)}---

# A {kind.name} dataset

Made by d2dopt {folder.library_version}, in format version {FORMAT_VERSION}. The labels are solver-computed,
and each was checked against the exact problem. A label without a proof is kept, since dropping it would bias the set:
see `status`.

`pandas.read_parquet("data")` opens it, as does any Parquet reader, and Hugging Face's `load_dataset` finds its splits.
A file holds the rows of one split, so sort by `instance` for the order in which they were made. `manifest.json` lists
each file with its SHA-256 checksum and its rows by status.

## The problem

{definition}

## Columns

{NOTES}

| Column | Type | Unit | Meaning |
|---|---|---|---|
{listed}

## Recipe

```json
{json.dumps(folder.recipe, indent=2)}
```
"""
