"""Rows as the bytes of a Parquet file, and back."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from d2dopt.datasets.columns import COLUMNS, FORMAT_VERSION
from d2dopt.datasets.network_rows import Row
from d2dopt.datasets.recipe import Batch

_VERSION_KEY = b"d2dopt_format_version"
_ROWS_AT_ONCE = 1024


def encode(batches: Sequence[Batch], names: Sequence[str]) -> bytes:
    schema = pa.schema([(name, _arrow_type(name)) for name in names], {_VERSION_KEY: str(FORMAT_VERSION)})
    table = pa.Table.from_batches([_record_batch(batch, schema) for batch in batches])
    sink = pa.BufferOutputStream()
    # Random coordinates never repeat, so a dictionary of them would only cost time.
    scalars = [name for name in names if not COLUMNS[name].is_list]
    pq.write_table(table, sink, use_dictionary=scalars, write_statistics=scalars)
    return sink.getvalue().to_pybytes()


def decode(content: bytes, name: str) -> pa.Table:
    file = pq.ParquetFile(pa.BufferReader(content))
    require_known_version(name, int(file.schema_arrow.metadata[_VERSION_KEY]))
    return file.read(use_threads=False)


def require_known_version(name: object, version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{name} has format version {version}, but this release reads up to {FORMAT_VERSION}: upgrade d2dopt"
        )


def rows_of(table: pa.Table) -> Iterator[Row]:
    """Each row without its nulls. Lists of numbers come as read-only arrays."""
    for batch in table.to_batches(_ROWS_AT_ONCE):
        names = [name for name in batch.schema.names if batch[name].null_count < len(batch)]
        for values in zip(*(values_of(name, batch[name]) for name in names), strict=True):
            yield {name: value for name, value in zip(names, values, strict=True) if value is not None}


def values_of(name: str, array: pa.Array) -> list[Any]:
    if not COLUMNS[name].is_list or COLUMNS[name].dtype == "string":
        return array.to_pylist()
    entries, spans = array.values.to_numpy(), pairwise(array.offsets.to_pylist())
    return [
        entries[slice(*span)] if valid else None
        for span, valid in zip(spans, array.is_valid().to_pylist(), strict=True)
    ]


def _arrow_type(name: str) -> pa.DataType:
    entry = pa.type_for_alias(COLUMNS[name].dtype)
    return pa.list_(entry) if COLUMNS[name].is_list else entry


def _record_batch(batch: Batch, schema: pa.Schema) -> pa.RecordBatch:
    if unknown := batch.columns.keys() - set(schema.names):
        raise ValueError(f"{', '.join(sorted(unknown))} cannot be stored in this dataset")
    arrays = []
    for field in schema:
        values = batch.columns.get(field.name)
        if values is None:
            arrays.append(pa.nulls(len(batch.instances), field.type))
        elif COLUMNS[field.name].is_list:
            lengths, entries = values
            buffers = [_validity(lengths >= 0), _offsets(lengths.clip(0))]
            children = [_array(entries, COLUMNS[field.name].dtype, np.ones(len(entries), bool))]
            arrays.append(pa.Array.from_buffers(field.type, len(lengths), buffers, children=children))
        else:
            valid = np.array([value is not None for value in values])
            arrays.append(_array(values, COLUMNS[field.name].dtype, valid))
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _array(values: Any, dtype: str, valid: np.ndarray) -> pa.Array:
    """Built from buffers, because ``pa.array`` imports pandas, which takes as long as a thousand labels."""
    if dtype == "string":
        encoded = [value.encode() for value in values]
        buffers = [_offsets([len(value) for value in encoded]), pa.py_buffer(b"".join(encoded))]
    else:
        buffers = [pa.py_buffer(np.ascontiguousarray(values, dtype))]
    return pa.Array.from_buffers(pa.type_for_alias(dtype), len(valid), [_validity(valid), *buffers])


def _validity(valid: np.ndarray) -> pa.Buffer | None:
    return None if valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))


def _offsets(lengths: Any) -> pa.Buffer:
    return pa.py_buffer(np.append(0, lengths).cumsum().astype(np.int32))
