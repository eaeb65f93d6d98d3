"""Finding a table in a sheet, under any title, and collecting its rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from d2dopt.files.columns import COLUMNS, Header, Layout, Renames
from d2dopt.files.sheets import Row, Sheet, Source, open_sheets, text_of
from d2dopt.files.table import Cells, Table

HEADER_WITHIN = 200  # Rows.
_BLOCK = 512  # Rows in hand at once: few enough to stay in the processor's cache.


class _Found(NamedTuple):
    sheet: Sheet
    header: Header
    rows_above: int
    layout: Layout


@dataclass
class Reader:
    """Reads the tables of one site, which share their settings."""

    renames: Renames
    encoding: str | None
    decimal: str | None
    notes: list[str] = field(default_factory=list)  # What was read, for the user to check.
    _headers: list[Header] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', got {self.decimal!r}")
        for name in self.renames.keys() - COLUMNS.keys():
            raise ValueError(f"columns must map some of {', '.join(COLUMNS)} to headings, got {name!r}")

    def sheets(self, source: Source, name: str | None = None) -> list[Sheet]:
        sheets = open_sheets(source, self.encoding)
        named = [sheet for sheet in sheets if name is None or sheet.name == name]
        if not named:
            names = [sheet.name for sheet in sheets if sheet.name]
            raise ValueError(f"sheet must be one of a workbook's sheets {names or ''}, got {name!r}")
        return named

    def find(self, sheets: list[Sheet], layouts: Sequence[Layout], prefer: str | None = None) -> Table | None:
        """The table that has the first of `layouts` that fits. In a workbook, the sheet named `prefer` wins."""
        found, failures = list[_Found](), []
        for sheet in sheets:
            try:
                found += islice(self._candidates(sheet, layouts), 1)
            except ValueError as error:  # With the wrong delimiter, quotation marks need not pair up.
                failures.append(error)
        if not found:
            if failures:
                raise failures[0]
            return None
        found = [one for one in found if prefer and (one.sheet.name or "").casefold() == prefer] or found
        if len(found) > 1 and found[0].sheet.name:
            fix = f"name the wanted one {prefer!r}" if prefer else "choose one with sheet=NAME"
            raise ValueError(f"{found[0].sheet.label} and sheet {found[1].sheet.name!r} both hold a table: {fix}")
        best = max(found, key=lambda one: (one.sheet.delimiter != " ", one.header.recognised()))
        table = _collect(best, self.decimal)
        self._headers.append(best.header)
        used = ", ".join(cells.heading for cells in table.columns.values())
        self.notes.append(f"{table.label}: {len(table):,} rows of {table.layout.name} (columns {used})")
        return table

    def table(self, source: Source, layout: Layout) -> Table:
        """A table that goes with the main one."""
        sheets = self.sheets(source)
        table = self.find(sheets, [layout], prefer=layout.name)
        if table is None:
            raise self.not_found(sheets, " or ".join(", ".join(key) for key in layout.keys))
        return table

    def not_found(self, sheets: list[Sheet], wanted: str) -> ValueError:
        headers = [
            header for sheet in sheets if sheet.delimiter != " " for header in islice(self._headers_of(sheet), 20)
        ]
        best = max(headers, key=lambda header: (header.recognised(), sum(map(bool, header.cells))), default=None)
        if best is None or not any(best.cells):
            return ValueError(f"{sheets[0].label} is empty")
        for name in COLUMNS:
            best.refuse_other_units(name)
        return ValueError(
            f"{best.label} needs the columns {wanted}, but has {[cell[:30] for cell in best.cells if cell][:12]}. "
            "Other headings can be named, as in columns=rssi:Level"
        )

    def check_renames(self) -> None:
        """A misspelt heading would otherwise leave its column out in silence."""
        for name, heading in self.renames.items():
            if heading and not any(header.has(heading) for header in self._headers):
                raise ValueError(f"columns names {heading!r} for {name}, but no table has that heading")

    def _candidates(self, sheet: Sheet, layouts: Sequence[Layout]) -> Iterator[_Found]:
        for above, header in enumerate(self._headers_of(sheet)):
            yield from (_Found(sheet, header, above, layout) for layout in layouts if header.key_of(layout))

    def _headers_of(self, sheet: Sheet) -> Iterator[Header]:
        for row in islice(sheet.rows(), 1 if sheet.is_frame else HEADER_WITHIN):
            yield Header(sheet.label, [text_of(cell) for cell in row], self.renames)


def _collect(found: _Found, decimal: str | None) -> Table:
    sheet, header, above, layout = found
    positions = header.locate(layout)
    codes_of = {name: defaultdict[Any, int](count().__next__) for name in positions}
    codes: dict[str, list[int]] = {name: [] for name in positions}
    row_numbers: list[int] = []
    rows, first = islice(sheet.rows(), above + 1, None), 0 if sheet.is_frame else above + 2
    while block := list(islice(rows, _BLOCK)):
        numbers: Sequence[int] = range(first, first + len(block))
        first += len(block)
        if not _is_regular(block, header, max(positions[name] for name in header.key_of(layout) or ())):
            numbers, block = _data_rows(sheet, header, numbers, block)
        row_numbers.extend(numbers)
        for name, position in positions.items():
            codes[name].extend(map(codes_of[name].__getitem__, map(itemgetter(position), block)))
    if not row_numbers:
        raise ValueError(f"{sheet.label} has no rows under its header")
    columns = {
        name: Cells(header.cells[position], list(codes_of[name]), np.array(codes[name]))
        for name, position in positions.items()
    }
    return Table(sheet.label, layout, columns, np.array(row_numbers), sheet.delimiter, decimal)


def _is_regular(rows: list[Row], header: Header, key: int) -> bool:
    """Whether one quick look at the widths and at a key column shows that every row is data."""
    if set(map(len, rows)) != {len(header.cells)} or not header.cells[-1]:
        return False
    return {"", "None", header.cells[key]}.isdisjoint(map(str.strip, map(str, map(itemgetter(key), rows))))


def _data_rows(sheet: Sheet, header: Header, numbers: Sequence[int], rows: list[Row]) -> tuple[list[int], list[Row]]:
    """Without blank rows, comments and repeats of the header, and none narrower than the header."""
    headings = list(header.cells)
    while not headings[-1]:
        headings.pop()
    kept, data, width = [], list[Row](), len(headings)
    for number, row in zip(numbers, rows, strict=True):
        texts = list(map(text_of, row))
        if not any(texts[sheet.is_frame :]) or texts[:width] == headings:
            continue
        if texts[0].startswith("#") and (len(texts) != len(header.cells) or not any(texts[1:])):
            continue
        if sheet.delimiter and (any(texts[width:]) or (sheet.delimiter == " " and len(texts) < width)):
            raise ValueError(
                f"{sheet.label}, row {number}: {len(texts)} cells under a header of {width}; "
                f"a cell that holds {sheet.delimiter!r} needs quotation marks"
            )
        kept.append(number)
        data.append([*row, *[""] * (width - len(row))])
    return kept, data
