"""A table's recognised columns as names and numbers, with errors that name the file, the row and the column."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from d2dopt.files.columns import COLUMNS, Layout
from d2dopt.files.numerals import decimal_marks, readings
from d2dopt.files.sheets import text_of

_LARGE = re.compile(r"(.x_)?[xy]|weight|demand")  # The columns whose values may reach the thousands.
_GUARDED = re.compile(r"^'(?=[=+\-@])")  # How `save` keeps a name from being run as a formula.
_WHOLE = re.compile(r"^(\d+)[.,]0$")  # One empty cell makes pandas write a whole column of ids this way.
_SEPARATORS = re.compile(r"[\s_:.-]+|(?<=\d)(?=\D)|(?<=\D)(?=\d)")
_TOTALS = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


class Cells(NamedTuple):
    """A column, with each distinct cell stored and parsed once."""

    heading: str
    distinct: list[Any]
    codes: np.ndarray


@dataclass(frozen=True, eq=False)
class FileTable:
    label: str
    layout: Layout
    columns: dict[str, Cells]
    row_numbers: np.ndarray
    delimiter: str | None
    decimal: str | None

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def take(self, rows: np.ndarray) -> "FileTable":
        columns = {name: cells._replace(codes=cells.codes[rows]) for name, cells in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def require(self, name: str, valid: np.ndarray, complaint: str) -> None:
        """Raise at the first row that is not `valid`. The complaint follows the cell's text."""
        if not valid.all():
            row, cells = int(valid.argmin()), self.columns[name]
            text = text_of(cells.distinct[cells.codes[row]])
            shown = repr(text[:60]) if text else "an empty cell"
            raise ValueError(
                f"{self.label}, row {self.row_numbers[row]}, column {cells.heading!r}: {shown} {complaint}"
            )

    def words(self, name: str) -> tuple[list[str], np.ndarray]:
        """The column's distinct texts, and each row's position among them."""
        cells = self.columns[name]
        used, positions = np.flatnonzero(np.bincount(cells.codes)), defaultdict[str, int](count().__next__)
        merged = np.zeros(len(cells.distinct), np.int64)
        merged[used] = [positions[device_name(cells.distinct[code])] for code in used.tolist()]
        return list(positions), merged[cells.codes]

    def names(self, name: str) -> tuple[list[str], np.ndarray]:
        """As `words`, where no cell may be empty."""
        words, codes = self.words(name)
        self.require(name, np.array([bool(word) for word in words], bool)[codes], "cannot name a device")
        self.require(name, np.array([word[:2] != "# " for word in words], bool)[codes], "is a comment: delete its row")
        if _TOTALS.fullmatch(words[codes[-1]]):
            self.require(name, np.arange(1, len(self) + 1) < len(self), "looks like a row of totals: delete it")
        return words, codes

    def choices(self, name: str, meanings: dict[str, Any], complaint: str) -> np.ndarray:
        """The meaning of each cell, whatever its letter case and punctuation."""
        words, codes = self.words(name)
        keys = [re.sub(r"[\s_-]", "", word.casefold()) for word in words]
        self.require(name, np.array([key in meanings for key in keys])[codes], complaint)
        return np.array([meanings[key] for key in keys])[codes]

    def numbers(self, name: str, low: float, high: float, *, optional: bool = True) -> np.ndarray:
        """The column's values. An empty cell is NaN, as is every cell of a column that is not there."""
        if name not in self:
            return np.full(len(self), np.nan)
        cells, unit = self.columns[name], COLUMNS[name].units.split(" ")[:1]
        values = self._parse(name)[cells.codes]
        valid = (values >= low) & (values <= high)
        self.require(name, valid | np.isnan(values), " ".join([f"is not between {low:g} and {high:g}", *unit]).strip())
        if not optional:
            self.require(name, valid, "is not a number")
        return values

    def _parse(self, name: str) -> np.ndarray:
        cells, large = self.columns[name], bool(_LARGE.fullmatch(name))
        if (plain := self._parse_plain(cells.distinct, large)) is not None:
            return plain
        units = (*COLUMNS[name].units.lower().split(), *(["°"] if "degrees" in COLUMNS[name].units else []))
        fits = [readings(cell, units, large and isinstance(cell, str)) for cell in cells.distinct]
        self.require(name, np.array([bool(values) for values in fits])[cells.codes], "is not a number")
        unclear = np.array([len(values) == 2 and abs(values["."] - values[","]) > 0 for values in fits])
        mark = (self.decimal or self._proved_mark or self._usual_mark(cells, unclear)) if unclear.any() else "."
        if mark is None:
            self.require(name, ~unclear[cells.codes], "may have decimals or thousands: pass decimal='.' or decimal=','")
        return np.array([values[mark] if mark in values else next(iter(values.values()), math.nan) for values in fits])

    def _parse_plain(self, distinct: list[Any], large: bool) -> np.ndarray | None:
        """The fast way, for a column that holds nothing but plain numbers."""
        try:
            if not large:
                return np.array([float(c.replace(",", ".") or "nan") if type(c) is str else c for c in distinct], float)
            may_group_by_points = self.decimal == "," or self.delimiter in (";", "\t")
            return None if may_group_by_points else np.array(distinct, float)
        except (ValueError, TypeError, OverflowError):
            return None

    @cached_property
    def _proved_mark(self) -> str | None:
        numeric = [name for name in self.columns if name == "weight" or COLUMNS[name].units[:1].strip()]
        marks = set().union(*(decimal_marks(self.columns[n].distinct, bool(_LARGE.fullmatch(n))) for n in numeric))
        return marks.pop() if len(marks) == 1 else None

    def _usual_mark(self, cells: Cells, unclear: np.ndarray) -> str | None:
        """The decimal mark where every cell that has a mark looks like ``1,234`` or ``1.234``, if that is safe."""
        marks = {mark for code in np.flatnonzero(unclear) for mark in ".," if mark in cells.distinct[code]}
        if marks == {","} and self.delimiter == ";":
            return ","
        # Beside semicolons, 950 and 1.200 may well be whole numbers.
        return "." if marks == {"."} and (self.delimiter != ";" or unclear.all()) else None


def check_spellings(label: str, names: Iterable[str], advice: str) -> None:
    """Where rows mention devices that nothing lists, ``GW`` and ``gw`` would become two radios."""
    seen: dict[str, str] = {}
    for name in names:
        parts = _SEPARATORS.split(unicodedata.normalize("NFKC", name).casefold())
        # Only between digits does a separator matter, as in 1-11 and 11-1.
        key = name.lstrip("0") if name.isdigit() else "".join(part + " " * part.isdigit() for part in parts)
        if seen.setdefault(key, name) != name:
            raise ValueError(
                f"{label} has both {seen[key]!r} and {name!r}. Spell one device one way; if they are two, {advice}"
            )


def device_name(cell: Any) -> str:
    text = text_of(cell)
    return text if text.isalnum() else _WHOLE.sub(r"\1", _GUARDED.sub("", text))
