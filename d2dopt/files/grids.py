"""Finding a square matrix in a sheet, with the devices' names along its top and side, along its top, or nowhere."""

from collections import Counter, defaultdict
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from d2dopt.files.matrices import Matrix
from d2dopt.files.numerals import readings
from d2dopt.files.reader import HEADER_WITHIN
from d2dopt.files.sheets import Sheet, text_of
from d2dopt.files.survey import check_size
from d2dopt.files.table import device_name

_SIDES_TRIED = 20


class _Grid(NamedTuple):
    """A sheet without its blank rows and columns. Each distinct cell is stored once, and code 0 is the empty one."""

    texts: list[str]
    codes: np.ndarray
    row_numbers: np.ndarray
    values: np.ndarray  # Of each text, and NaN if it is empty or no number.
    is_word: np.ndarray  # Whether each text is neither empty nor a number.

    def names(self, codes: np.ndarray) -> list[str]:
        return [device_name(self.texts[code]) for code in codes.tolist()]


def find_matrix(sheets: list[Sheet], holds: str | None) -> Matrix | None:
    found = []
    for sheet in sheets:
        if (grid := _grid_of(sheet)) and (block := _block_of(grid, sheet, holds)):
            found.append((sheet, grid, block))
            if not sheet.name:
                break
    if len(found) > 1:
        first, second = found[0][0], found[1][0]
        raise ValueError(f"{first.label} and sheet {second.name!r} both hold a matrix: pass sheet={first.name!r}")
    if not found:
        return None
    sheet, grid, (names, codes) = found[0]
    check_size(sheet.label, len(codes))

    def cell_name(row: int, column: int) -> str:
        return f"row {grid.row_numbers[row - len(codes)]}, column {names[column] if names else column + 1!r}"

    for row, column in np.argwhere(grid.is_word[codes] & ~np.eye(len(codes), dtype=bool))[:1].tolist():
        raise ValueError(
            f"{sheet.label}, {cell_name(row, column)}: {grid.texts[codes[row, column]][:60]!r} is not a number; "
            "leave the cell empty where nothing was heard"
        )
    return Matrix(sheet.label, names, grid.values[codes], cell_name)


def _grid_of(sheet: Sheet) -> _Grid | None:
    """``None`` if the sheet is too long or too ragged to hold a square."""
    codes_of = defaultdict[Any, int](count(1).__next__, {"": 0})
    rows, numbers, width = list[np.ndarray](), [], 0
    try:
        for number, row in enumerate(sheet.rows(), -1 if sheet.is_frame else 1):
            if not rows and number > HEADER_WITHIN:
                return None
            if any(map(text_of, row)):
                rows.append(np.fromiter(map(codes_of.__getitem__, row), np.int32))
                numbers.append(number)
                if len(rows) > (width := max(width, len(row))) + HEADER_WITHIN:
                    return None
    except (ValueError, TypeError):  # The wrong delimiter, or cells that are not numbers.
        return None
    if width < 2 or len(rows) * width > 10**6 + 10 * sum(map(len, rows)):
        return None
    texts, codes = list(map(text_of, codes_of)), np.zeros((len(rows), width + 1), np.int32)
    for line, cells in zip(codes, rows, strict=True):
        line[: len(cells)] = cells
    codes[np.array([not text for text in texts])[codes]] = 0
    parsed = list(map(_number, texts))
    values = np.array([np.nan if number is None else number for number in parsed])
    return _Grid(texts, codes, np.array(numbers), values, np.array([number is None for number in parsed]))


_Block = tuple[list[str] | None, np.ndarray]  # The devices' names, and the square of cells in their order.


def _block_of(grid: _Grid, sheet: Sheet, holds: str | None) -> _Block | None:
    """Readings in dBm differ from names by their sign. Any other quantity may look like a device's number."""
    is_negative, is_number = grid.values.real < 0, ~np.isnan(grid.values)
    if holds in (None, "rssi_dbm") and is_negative.any():
        return _labelled_block(grid, sheet, is_negative, is_negative) or _bare_block(grid, sheet, is_negative)
    no_name = is_negative | (is_number & (grid.values != grid.values.real.round()))
    bare = _bare_block(grid, sheet, is_number)
    if bare and not sheet.is_frame and not _is_numbered(grid, sheet, bare[1], no_name):
        return bare if holds or bare[0] is None else None  # Under headings, it is more likely some other table.
    return _labelled_block(grid, sheet, is_number, no_name) or (bare if holds and sheet.is_frame else None)


def _is_numbered(grid: _Grid, sheet: Sheet, square: np.ndarray, no_name: np.ndarray) -> bool:
    """Whether the first row and column of a square of numbers are the devices' numbers."""
    top, side = square[0], square[1:, 0]
    if len(set(side) - {0}) < max(2, len(side)) or no_name[side].any() or not set(side) <= set(top):
        return False
    if not (numbered := _counts_up(grid, side)) and not top.all():
        raise ValueError(
            f"{sheet.label}: the first row and column may be the devices' numbers or part of the matrix. "
            "In the top left cell, write a heading such as 'name' if they are names, or 0 if they are not"
        )
    return numbered


def _counts_up(grid: _Grid, codes: np.ndarray) -> bool:
    return any(np.array_equal(np.sort(grid.values[codes]), np.arange(len(codes)) + first) for first in (0, 1))


def _labelled_block(grid: _Grid, sheet: Sheet, is_level: np.ndarray, no_name: np.ndarray) -> _Block | None:
    """A row and a column that hold the same names, in any order. Other columns are ignored if they hold no level."""
    width = grid.codes.shape[1]
    for top in range(min(HEADER_WITHIN, len(grid.codes) - 2)):
        if no_name[grid.codes[top]].any():
            continue
        body, on_top = grid.codes[top + 1 :], grid.names(grid.codes[top])
        has_levels = is_level[body].any(axis=0)
        for side in np.flatnonzero(~no_name[body].any(axis=0) & body.any(axis=0))[:_SIDES_TRIED].tolist():
            names = grid.names(body[:, side])
            key = str.casefold if len({name.casefold() for name in names}) == len(names) else str
            # R writes no heading over the names, so its header is one cell short.
            short = side == 0 and not on_top[-2] and has_levels[-2]
            headings = {at + short: key(name) for at, name in enumerate(on_top[:-1]) if at + short != side and name}
            on_side, column_of = Counter(map(key, names)), {name: at for at, name in headings.items()}
            if len(on_side.keys() & column_of) <= max(1, len(names) / 2):
                continue
            has_levels[side] = has_levels[: sheet.is_frame] = False  # Names may be numbers, as may a DataFrame's index.
            found = Counter(
                headings.get(at, "") for at in range(width) if has_levels[at] or headings.get(at) in on_side
            )
            for name in on_side + found:
                if not name or (on_side[name], found[name]) != (1, 1):
                    raise ValueError(
                        f"{sheet.label}, row {grid.row_numbers[top]}: a matrix needs each name once along its top and "
                        f"once down its side, but {name!r} is there {found[name]} and {on_side[name]} times"
                    )
            return names, body[:, [column_of[key(name)] for name in names]]
    return None


def _bare_block(grid: _Grid, sheet: Sheet, is_level: np.ndarray) -> _Block | None:
    """The last rows, if they are as many as the columns and start with levels rather than names."""
    codes = grid.codes[:, int(sheet.is_frame) :]
    used = np.flatnonzero(codes[-2:].any(axis=0))
    for size in (int(used[-1]) + 1, int(used[-1]) + 2) if len(used) else ():
        if not 2 <= size <= len(codes) or codes[-size:, size:].any():
            continue
        block, above = codes[-size:, :size], codes[:-size][-1:, :size].ravel()
        edges = np.concatenate([block[0, 1:], block[1:, 0]])
        is_name = ~is_level[edges] & (grid.is_word[edges] | (grid.values[edges].real > 0))
        has_corner = grid.is_word[block[0, 0]] and not grid.is_word[block[1, 1]]
        if is_level[edges].any() and not is_name.any() and not has_corner:
            if is_level[above].any() and not _counts_up(grid, above):
                continue
            names = grid.names(above[above > 0])
            return names if len(set(names)) == size else None, block
    return None


def _number(text: str) -> complex | None:
    """NaN if the cell is empty, and ``None`` if it is no number. MATLAB writes ``1+2i`` and NumPy ``(1+2j)``."""
    try:
        return complex(text.replace("i", "j")) if text[-1:] in "ij)" and text[1:] else float(text)
    except ValueError:
        return next(iter(readings(text, ("dbm", "db"), thousands=False).values()), None)
