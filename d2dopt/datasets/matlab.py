"""Exporting a dataset to MATLAB."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.io import savemat

from d2dopt.atomic import replacing
from d2dopt.datasets import parquet
from d2dopt.datasets.columns import COLUMNS, FORMAT_VERSION
from d2dopt.datasets.loading import Dataset, load

MAX_BYTES = 2**31  # What MATLAB reads as one variable from this kind of file.

_CELL_BYTES = 64
_ALWAYS = ("objective", "bound")


def to_matlab(dataset: Dataset | str | PathLike[str], file: str | PathLike[str]) -> None:
    """Write a dataset, a split or a part to a new ``.mat`` file, with a variable for each column that is in use.

    A column of scalars is a column vector, with NaN for null. A column of lists is a matrix with a row per instance if
    it holds coordinates or probabilities of one length, and otherwise a cell array. Devices are numbered from 1.
    """
    dataset = dataset if isinstance(dataset, Dataset) else load(dataset)
    path = Path(file).expanduser()
    if path.suffix.lower() != ".mat":
        raise ValueError(f"file must end in .mat, got {str(file)!r}")
    if path.exists():
        raise ValueError(f"{path} exists, and nothing is overwritten; choose another name")
    table = _whole_table(dataset)
    used = [name for name in table.schema.names if table[name].null_count < len(table) or name in _ALWAYS]
    variables: dict[str, Any] = {name: _variable(name, table[name]) for name in used}
    variables |= {"format_version": float(FORMAT_VERSION), "recipe": json.dumps(dataset.recipe)}
    with replacing(path) as out:
        savemat(out, variables)  # type: ignore[arg-type]


def _whole_table(dataset: Dataset) -> pa.Table:
    tables, rows = [], len(dataset)
    if not rows:
        raise ValueError(f"{dataset} has nothing to export")
    for table in dataset.tables():
        tables.append(table)
        widest = max(column.nbytes for column in table.columns) / len(table) + _CELL_BYTES
        if widest * rows > MAX_BYTES:
            parts = int(2 * widest * rows / MAX_BYTES)
            raise ValueError(
                f"a .mat variable holds at most 2 GB: export each dataset.part(i, {parts}) to its own file"
            )
    return pa.concat_tables(tables)


def _variable(name: str, values: pa.ChunkedArray) -> np.ndarray:
    column = COLUMNS[name]
    if not column.is_list:
        scalars = values.to_pylist()
        return np.array(scalars, dtype=object if column.dtype == "string" else float)[:, None]
    lists: list[Any] = [() if one is None else one for chunk in values.chunks for one in parquet.values_of(name, chunk)]
    numbers_devices = column.dtype == "int32"
    if column.dtype == "float64" and len(set(map(len, lists))) == 1:
        return np.array(lists)
    cells = np.empty((len(lists), 1), dtype=object)
    for row, entries in enumerate(lists):
        cells[row, 0] = (
            np.array(entries, object) if column.dtype == "string" else np.add(entries, float(numbers_devices))
        )
    return cells
