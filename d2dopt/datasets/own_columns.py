"""Columns that the user adds. Their types follow from their values."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np

from d2dopt import checks
from d2dopt.datasets.columns import Column
from d2dopt.datasets.network_rows import Row

_DTYPES = {"b": "bool", "i": "int64", "u": "int64", "f": "float64", "U": "string"}


def own_values(values: Any, taken: Container[str]) -> Row:
    """Each as a plain value or a flat copy, and without those that are ``None``."""
    if not isinstance(values, Mapping):
        raise TypeError(f"columns of your own must come as a dict from names to values, got {type(values).__name__}")
    row = {}
    for name, value in values.items():
        if not isinstance(name, str) or name in taken:
            raise ValueError(f"a column of your own needs a name that the dataset does not use, got {name!r}")
        if value is not None:
            if (array := checks.as_array(value)).dtype.kind not in _DTYPES:
                raise TypeError(f"column {name} must hold real numbers, switches or text, got {type(value).__name__}")
            row[name] = array.flatten() if array.ndim else array.item()
    return row


def note_type(known: dict[str, Column], name: str, value: Any) -> None:
    column = Column(_DTYPES[np.asarray(value).dtype.kind], bool(np.ndim(value)), "", "Added by the dataset's maker.")
    if known.setdefault(name, column) != column:
        raise mixed_types(name)


def mixed_types(name: str) -> TypeError:
    return TypeError(f"column {name} must have one type in every row: among floats write 0.0, not 0; type empty arrays")
