"""Square matrices: of RSSI in a sheet, and of linear gains in a ``.npy`` or ``.mat`` file."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from d2dopt import checks
from d2dopt.files.numerals import readings
from d2dopt.files.reader import HEADER_WITHIN
from d2dopt.files.sheets import Sheet, text_of
from d2dopt.files.survey import MAX_SURVEY_DEVICES, NO_READING, Survey, check_size, is_reading
from d2dopt.files.table import device_name

ARRAYS = (".npy", ".mat")
_SIDES_TRIED = 20


class _Grid(NamedTuple):
    """A sheet without its blank rows and columns. Each distinct cell is stored once, and code 0 is the empty one."""

    texts: list[str]
    codes: np.ndarray
    row_numbers: np.ndarray

    def names(self, codes: np.ndarray) -> list[str]:
        return [device_name(self.texts[code]) for code in codes.tolist()]


def find_rssi_matrix(sheets: list[Sheet], rows: str | None) -> Survey | None:
    """A matrix with the devices' names along its top and side, along its top, or nowhere."""
    found = []
    for sheet in sheets:
        if (grid := _grid_of(sheet)) and (block := _labelled_block(grid, sheet) or _bare_block(grid, sheet)):
            found.append((sheet, grid, block))
            if not sheet.name:
                break
    if len(found) > 1:
        raise ValueError(f"{found[0][0].label} and sheet {found[1][0].name!r} both hold a matrix: pass sheet=NAME")
    if not found:
        return None
    sheet, grid, (names, codes) = found[0]
    check_size(sheet.label, len(names))
    np.fill_diagonal(codes, 0)
    dbm = np.array([_dbm(text) for text in grid.texts])[codes]
    if not (valid := is_reading(dbm)).all():
        row, column = np.argwhere(~valid)[0]
        raise ValueError(
            f"{sheet.label}, row {grid.row_numbers[row - len(names)]}, column {names[column]!r}: "
            f"{grid.texts[codes[row, column]]!r} {NO_READING}"
        )
    return Survey(sheet.label, names, _oriented(sheet.label, dbm, rows), np.full(len(names), np.nan))


def read_gains(path: Path, variable: str | None, rows: str | None) -> np.ndarray:
    """Linear gains, as ``[receiver, transmitter]``. The diagonal is not checked, as between devices it is not used."""
    if path.suffix.lower() == ".npy" and variable is not None:
        raise ValueError(f"{path} holds one array only: leave out variable={variable}")
    stored = _load_npy(path) if path.suffix.lower() == ".npy" else _load_mat(path, variable)
    if stored.ndim != 2 or stored.shape[0] != stored.shape[1]:
        raise ValueError(f"{path} must hold a square matrix, got shape {stored.shape}")
    check_size(str(path), len(stored))
    if stored.dtype.kind == "c":
        raise ValueError(f"{path} holds complex amplitudes; save the power gains abs(h) ** 2")
    gain = checks.floats(str(path), stored)
    valid = (np.isfinite(gain) & (gain >= 0)) | np.eye(len(gain), dtype=bool)
    if not valid.all():
        row, column = np.argwhere(~valid)[0]
        raise ValueError(
            f"{path}, row {row}, column {column} (counting from 0): {gain[row, column]:g} is not a linear gain, "
            "which is finite and zero or more; convert decibels with 10 ** (db / 10)"
        )
    return _oriented(str(path), gain, rows)


def _oriented(label: str, matrix: np.ndarray, rows: str | None) -> np.ndarray:
    if rows not in (None, "receivers", "transmitters"):
        raise ValueError(f"rows must be 'receivers' or 'transmitters', got {rows!r}")
    if rows is None and not np.array_equal(matrix, matrix.T, equal_nan=True):
        raise ValueError(f"{label} is not symmetric, so say what its rows are: rows=receivers or rows=transmitters")
    return matrix.T if rows == "transmitters" else matrix


def _load_npy(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")  # Never unpickles, and reads nothing before the size check.
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} cannot be read as a NumPy array of numbers: {error}") from None


def _load_mat(path: Path, variable: str | None) -> np.ndarray:
    from scipy import io

    def loaded(read: Callable[..., Any], **options: Any) -> Any:
        with path.open("rb") as file:
            try:
                return read(file, **options)
            except NotImplementedError:
                raise ValueError(f"{path} is in MATLAB's v7.3 format; save it with the option -v7") from None
            except Exception as error:  # SciPy reports a damaged file with errors of many kinds.
                raise ValueError(f"{path} cannot be read as a MATLAB file: {error}") from None

    shapes = {name: shape for name, shape, _ in loaded(io.whosmat)}
    square = [name for name, shape in shapes.items() if len(shape) == 2 and shape[0] == shape[1] > 1]
    chosen = variable or (square[0] if len(square) == 1 else None)
    if chosen not in shapes:
        raise ValueError(f"{path} holds {shapes}: choose a square matrix with variable=NAME")
    check_size(str(path), max(shapes[chosen]))
    stored = loaded(io.loadmat, variable_names=[chosen])[chosen]
    return stored.toarray() if hasattr(stored, "toarray") else stored


def _grid_of(sheet: Sheet) -> _Grid | None:
    """``None`` if the sheet is too long for its width to hold a square."""
    codes_of = defaultdict[Any, int](count(1).__next__, {"": 0})
    rows, numbers, width = [], [], 0
    try:
        for number, row in enumerate(sheet.rows(), -1 if sheet.is_frame else 1):
            if any(map(text_of, row)):
                rows.append(np.fromiter(map(codes_of.__getitem__, row), np.int32))
                numbers.append(number)
                if len(rows) > (width := max(width, len(row))) + HEADER_WITHIN or width > 2 * MAX_SURVEY_DEVICES:
                    return None
    except (ValueError, TypeError):  # The wrong delimiter, or cells that are not numbers.
        return None
    texts, codes = list(map(text_of, codes_of)), np.zeros((len(rows), width + 1), np.int32)
    for line, cells in zip(codes, rows, strict=True):
        line[: len(cells)] = cells
    codes[np.array([not text for text in texts])[codes]] = 0
    return _Grid(texts, codes, np.array(numbers)) if width > 1 else None


_Block = tuple[list[str], np.ndarray]  # The devices' names, and the square of cells in their order.


def _labelled_block(grid: _Grid, sheet: Sheet) -> _Block | None:
    """A row and a column that hold the same names, in any order. Other columns are ignored if they hold no reading."""
    width, is_level = grid.codes.shape[1], np.array([_dbm(text) < 0 for text in grid.texts])
    for top in range(min(HEADER_WITHIN, len(grid.codes) - 2)):
        if is_level[grid.codes[top]].any():
            continue
        body, on_top = grid.codes[top + 1 :], grid.names(grid.codes[top])
        has_levels = is_level[body].any(axis=0)
        for side in np.flatnonzero(~has_levels & body.any(axis=0))[:_SIDES_TRIED].tolist():
            names = grid.names(body[:, side])
            key = str.casefold if len({name.casefold() for name in names}) == len(names) else str
            # R writes no heading over the names, so its header is one cell short.
            short = side == 0 and not on_top[-2] and has_levels[-2]
            headings = {at + short: key(name) for at, name in enumerate(on_top[:-1]) if at + short != side and name}
            wanted, column_of = Counter(map(key, names)), {name: at for at, name in headings.items()}
            if len(wanted.keys() & column_of) <= max(1, len(names) / 2):
                continue
            found = Counter(headings.get(at, "") for at in range(width) if has_levels[at] or headings.get(at) in wanted)
            for name in wanted + found:
                if (wanted[name], found[name]) != (1, 1):
                    raise ValueError(
                        f"{sheet.label}, row {grid.row_numbers[top]}: a matrix needs each name once along its top and "
                        f"once down its side, but {name!r} is there {found[name]} and {wanted[name]} times"
                    )
            return names, body[:, [column_of[key(name)] for name in names]]
    return None


def _bare_block(grid: _Grid, sheet: Sheet) -> _Block | None:
    """The last rows, if they are as many as the columns and start with readings rather than names."""
    codes = grid.codes[:, int(sheet.is_frame) :]
    used = np.flatnonzero(codes[-2:].any(axis=0))
    for size in (int(used[-1]) + 1, int(used[-1]) + 2) if len(used) else ():
        if not 2 <= size <= len(codes) or codes[-size:, size:].any():
            continue
        block, above = codes[-size:, :size], codes[:-size][-1:, :size].ravel()
        edges = np.array([_dbm(grid.texts[code]) for code in (*block[0, 1:], *block[1:, 0])])
        if (edges < 0).any() and not (edges > 0).any() and not any(_dbm(grid.texts[code]) < 0 for code in above):
            names = grid.names(above[above > 0])
            return names if len(set(names)) == size else list(map(str, range(size))), block
    return None


def _dbm(text: str) -> float:
    """Infinite, which is no reading, if the text is not a number."""
    try:
        return float(text)
    except ValueError:
        return next(iter(readings(text, ("dbm", "db"), thousands=False).values()), np.inf)
