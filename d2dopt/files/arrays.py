"""One square matrix out of a ``.npy``, ``.npz`` or ``.mat`` file. Sizes are checked before any data is read."""

import io
import math
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from d2dopt import checks
from d2dopt.files.matrices import Matrix
from d2dopt.files.sheets import MAX_BYTES
from d2dopt.files.survey import check_size

ARRAYS = {".npy": "a NumPy array of numbers", ".npz": "a NumPy archive", ".mat": "a MATLAB file"}
_MAT_PART_TYPES, _MAT_COMPRESSED = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16), 15

Shape = tuple[int, ...]


def read_array(path: Path, variable: str | None, index: int | None, stack_axis: str | None) -> Matrix:
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        with _damage_reported(path):
            shapes = {".npy": _npy_shape, ".npz": _npz_shapes, ".mat": _mat_shapes}[suffix](file)
        if suffix == ".npy" and variable is not None:
            raise ValueError(f"{path} holds one array only: leave out variable={variable!r}")
        name = "" if suffix == ".npy" else _chosen_variable(path, shapes, variable)
        label = f"{path}, variable {name!r}" if name else str(path)
        place = _place_in_stack(label, shapes[name], index, stack_axis)
        if suffix != ".npy" and 8 * math.prod(shapes[name]) > MAX_BYTES:
            raise ValueError(f"{label} has shape {shapes[name]}, over the limit of {MAX_BYTES >> 20:,} MiB")
        file.seek(0)
        with _damage_reported(path):
            if suffix == ".npy":
                stored: np.ndarray = np.lib.format.open_memmap(path, mode="r")
            else:
                stored = np.load(file)[name] if suffix == ".npz" else _mat_variable(file, name)
            stored = stored.reshape(shapes[name])[place]
            values = np.require(stored, complex if stored.dtype.kind == "c" else float, ["W", "E"])
    label += "" if index is None else f", matrix {index}"
    return Matrix(label, None, values, lambda row, column: f"row {row}, column {column} (counting from 0)")


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    """NumPy, SciPy and zipfile report a damaged file with errors and warnings of many kinds."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except NotImplementedError as error:
        advice = "; save it with MATLAB's option -v7" if "v7.3" in str(error) else ""
        raise ValueError(f"{path} cannot be read, as its format is not supported{advice}") from None
    except Exception as error:
        raise ValueError(f"{path} cannot be read as {ARRAYS[path.suffix.lower()]}: {str(error)[:200]}") from None


def _chosen_variable(path: Path, shapes: dict[str, Shape], variable: str | None) -> str:
    square = [name for name, shape in shapes.items() if _stack_axes(shape) and max(shape) > 1]
    if (chosen := square[0] if variable is None and len(square) == 1 else variable) in shapes:
        return str(chosen)
    advice = f"choose one, as in variable={square[0]!r}" if square else "none is a square matrix or a stack of them"
    raise ValueError(f"{path} holds arrays of the shapes {dict(list(shapes.items())[:20])}: {advice}")


def _stack_axes(shape: Shape) -> list[str]:
    """Where the axis that counts the matrices could be. A lone matrix is a stack of one."""
    if len(shape) not in (2, 3) or min(shape) < 1:
        return []
    shape = (1, *shape)[-3:]
    sides = {"first": shape[1:], "last": shape[:2]}
    return [axis for axis, (rows, columns) in sides.items() if rows == columns and (rows > 1 or max(shape) == 1)]


def _place_in_stack(label: str, shape: Shape, index: int | None, stack_axis: str | None) -> tuple[Any, ...]:
    if not (axes := _stack_axes(shape)):
        found = f", got shape {shape}" if shape else ""
        raise ValueError(f"{label} must hold a square matrix of numbers, or a stack of them{found}")
    check_size(label, shape[1])
    if stack_axis not in (None, *axes):
        raise ValueError(f"{label} has shape {shape}, so pass stack_axis={axes[0]!r} and not {stack_axis!r}")
    first, count = (stack_axis or axes[0]) == "first", math.prod(shape) // shape[1] ** 2
    if (index is None and count > 1) or (index is not None and checks.whole("index", index) >= count):
        raise ValueError(
            f"{label} holds {count:,} {'matrix' if count == 1 else 'matrices'} of {shape[1]} by {shape[1]}: "
            f"choose one by its number from 0 to {count - 1}, as in index=0"
        )
    if stack_axis is None and len(axes) == 2 and count > 1:
        raise ValueError(
            f"{label} has shape {shape}, so say which axis counts its matrices: "
            "stack_axis='first' as is usual in NumPy, or stack_axis='last' as in MATLAB"
        )
    return (...,) if len(shape) == 2 else (index or 0, ...) if first else (..., index or 0)


def _npy_shape(file: Any) -> dict[str, Shape]:
    npy = np.lib.format
    shape, _, kind = (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)
    return {"": shape if kind.kind in "iufc" else ()}


def _npz_shapes(file: Any) -> dict[str, Shape]:
    with zipfile.ZipFile(file) as archive:
        return {name[:-4]: _npy_shape(archive.open(name))[""] for name in archive.namelist() if name.endswith(".npy")}


def _mat_shapes(file: Any) -> dict[str, Shape]:
    from scipy.io import whosmat

    numeric = ("double", "single", "sparse", "int", "uint")
    return {name: shape for name, shape, kind in whosmat(file) if kind.startswith(numeric) and name[:2] != "__"}


def _mat_variable(file: Any, name: str) -> np.ndarray:
    from scipy.io import loadmat, matlab

    if matlab.matfile_version(file)[0] == 1:
        (alone,) = (part for found, part in matlab.varmats_from_mat(file) if found == name)
        file = io.BytesIO(_with_checked_tags(alone.getvalue()))
    stored = loadmat(file, variable_names=[name])[name]
    if isinstance(stored, np.ndarray):
        return stored
    stored = stored.tocsc()
    stored.check_format(full_check=True)
    if (np.diff(stored.indptr) < 0).any():  # SciPy leaves this out for a matrix that claims to be empty.
        raise ValueError("its sparse matrix is damaged")
    return np.asarray(stored.toarray())


def _with_checked_tags(data: bytes) -> bytes:
    """A MAT-file of one variable, uncompressed. SciPy crashes the process on a part of an unknown type."""
    tag = struct.Struct("<II" if data[126:127] == b"I" else ">II")
    if tag.unpack_from(data, 128)[0] == _MAT_COMPRESSED:
        data = data[:128] + zlib.decompressobj().decompress(data[136:], 2 * MAX_BYTES)
    at = 152  # Past the file's header, the variable's tag and its flags.
    for _ in range(6):  # Dimensions, name, two parts of a sparse index, and the real and imaginary numbers.
        if at < len(data):
            kind, size = tag.unpack_from(data, at)
            if kind & 0xFFFF not in _MAT_PART_TYPES:
                raise ValueError(f"a part of the variable has the unknown type {kind & 0xFFFF}")
            at += 8 if kind >> 16 else 8 + size + -size % 8  # A short part lies inside its tag.
    return data
