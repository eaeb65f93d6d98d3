"""Finding a table in a sheet, under any title, and collecting its rows."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from d2dopt.files.columns import COLUMNS, Header, Layout, Renames, naming
from d2dopt.files.numerals import readings
from d2dopt.files.sheets import Row, Sheet, Source, open_sheets, text_of
from d2dopt.files.table import Cells, FileTable
from d2dopt.files.workbook import UNCOMPUTED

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
        if not isinstance(self.renames, Mapping) or not all(isinstance(h, str | None) for h in self.renames.values()):
            raise TypeError(f"columns must be a dict of headings, as in {{'rssi': 'Level'}}, got {self.renames!r}")
        for name in self.renames.keys() - COLUMNS.keys():
            raise ValueError(f"columns must map some of {', '.join(COLUMNS)} to headings, got {name!r}")

    def sheets(self, source: Source, name: str | None = None) -> list[Sheet]:
        sheets = open_sheets(source, self.encoding)
        named = [sheet for sheet in sheets if name is None or sheet.name == name]
        if name is not None and not named:
            names = [sheet.name for sheet in sheets if sheet.name]
            raise ValueError(f"sheet must be one of a workbook's sheets {names or ''}, got {name!r}")
        if not named:
            raise ValueError(f"{source} has no worksheet")
        return named

    def find(self, sheets: list[Sheet], layouts: Sequence[Layout], prefer: str | None = None) -> FileTable | None:
        """The table that has the first of `layouts` that fits. In a workbook, the sheet named `prefer` wins."""
        found = [
            _Found(sheet, header, above, layout)
            for sheet in sheets
            for above, header, layout in islice(self._candidates(sheet, layouts), 1)
        ]
        if not found:
            return None
        found = [one for one in found if prefer and (one.sheet.name or "").casefold() == prefer] or found
        if len(found) > 1 and found[0].sheet.name:
            fix = f"name the right one {prefer!r}" if prefer else f"choose one, as in sheet={found[0].sheet.name!r}"
            raise ValueError(f"{found[0].sheet.label} and sheet {found[1].sheet.name!r} both hold a table: {fix}")
        best = max(found, key=lambda one: (one.sheet.delimiter != " ", one.header.recognised()))
        table = _collect(best, self.decimal)
        self._headers.append(best.header)
        used = [cells.heading for cells in table.columns.values()]
        if others := [cell[:30] for cell in best.header.cells[best.sheet.is_frame :] if cell and cell not in used]:
            used[-1] += f"; not read: {', '.join(others[:12])}"
        self.notes.append(f"{table.label}: {len(table):,} rows of {table.layout.name} (columns {', '.join(used)})")
        return table

    def table(self, source: Source, layout: Layout) -> FileTable:
        """A table that goes with the main one."""
        sheets = self.sheets(source)
        table = self.find(sheets, [layout], prefer=layout.name)
        if table is None:
            raise self.not_found(sheets, [layout])
        return table

    def not_found(self, sheets: list[Sheet], layouts: Sequence[Layout], otherwise: str = "") -> ValueError:
        """Why no sheet has one of `layouts`, told from the way of splitting the rows that shows the most."""

        def numbers(header: Header) -> int:
            return sum(bool(cell and readings(cell)) for cell in header.cells[:100])

        def clarity(sheet: Sheet) -> tuple[int, int, bool, int]:
            rows = list(islice(self._headers_of(sheet), 20)) or [Header("", [], {})]
            known = max(map(Header.recognised, rows)) * (sheet.delimiter != " ")
            return known, max(map(numbers, rows)), sheet.delimiter != " ", max(len(row.cells) for row in rows)

        sheet = max(sheets, key=clarity)
        rows = [row for row in islice(self._headers_of(sheet), 20) if any(row.cells)]
        deque(islice(sheet.rows(), HEADER_WITHIN), 0)  # Raises if the text itself is at fault.
        if not rows:
            return ValueError(f"{sheet.label} is empty")
        keys = [key for layout in layouts for key in layout.keys]
        needed = "the columns " + " or ".join(f"({', '.join(key)})" for key in keys) + otherwise
        width = sum(map(bool, rows[-1].cells))
        headers = [row for row in rows if sheet.is_frame or (not numbers(row) and len(row.cells) >= width)]
        if not headers:
            return ValueError(f"{sheet.label}: the header is missing. Add a first row that names {needed}")
        best = max(headers, key=lambda header: (header.recognised(), sum(map(bool, header.cells))))
        for name in COLUMNS:
            best.refuse_other_units(name)
        key = max(keys, key=lambda key: sum(bool(best.matches(name)) for name in key))
        missing = {name: "HEADING" for name in key if not best.matches(name)}
        return ValueError(
            f"{sheet.label} has {[cell[:30] for cell in best.cells if cell][:12]}, but needs {needed}. "
            f"If those are headings, say which is which, as in columns={missing}; if not, add the missing header"
        )

    def check_renames(self) -> None:
        """A misspelt heading would otherwise leave its column out in silence."""
        for name, heading in self.renames.items():
            if heading and not any(header.has(heading) for header in self._headers):
                raise ValueError(f"{naming(name, heading)} was given, but no table has that heading")

    def _candidates(self, sheet: Sheet, layouts: Sequence[Layout]) -> Iterator[tuple[int, Header, Layout]]:
        for above, header in enumerate(self._headers_of(sheet)):
            yield from ((above, header, layout) for layout in layouts if header.key_of(layout))

    def _headers_of(self, sheet: Sheet) -> Iterator[Header]:
        with suppress(ValueError):  # With the wrong delimiter, quotation marks need not pair up.
            for row in islice(sheet.rows(), 1 if sheet.is_frame else HEADER_WITHIN):
                yield Header(sheet.label, [text_of(cell) for cell in row], self.renames)


def _collect(found: _Found, decimal: str | None) -> FileTable:
    sheet, header, above, layout = found
    positions = header.locate(layout)
    codes_of = {name: defaultdict[Any, int](count().__next__) for name in positions}
    codes: dict[str, list[int]] = {name: [] for name in positions}
    row_numbers: list[int] = []
    rows, first = islice(sheet.rows(), above + 1, None), 0 if sheet.is_frame else above + 2
    while block := list(islice(rows, _BLOCK)):
        numbers: Sequence[int] = range(first, first + len(block))
        first += len(block)
        if not _is_regular(block, header, max(positions[name] for name in header.key_of(layout))):
            numbers, block = _data_rows(sheet, header, numbers, block, max(positions.values()))
        row_numbers.extend(numbers)
        for name, position in positions.items():
            codes[name].extend(map(codes_of[name].__getitem__, map(itemgetter(position), block)))
    if not row_numbers:
        raise ValueError(f"{sheet.label} has no rows under its header")
    columns = {
        name: Cells(header.cells[position], list(codes_of[name]), np.array(codes[name]))
        for name, position in positions.items()
    }
    table = FileTable(sheet.label, layout, columns, np.array(row_numbers), sheet.delimiter, decimal)
    for name, cells in columns.items():
        computed = cells.codes != codes_of[name].get(UNCOMPUTED, -1)
        table.require(name, computed, "cannot be read: open the workbook in a spreadsheet program and save it again")
    return table


def _is_regular(rows: list[Row], header: Header, key: int) -> bool:
    """Whether one quick look at the widths and at a key column shows that every row is data."""
    if set(map(len, rows)) != {len(header.cells)} or not header.cells[-1]:
        return False
    return {"", "None", header.cells[key]}.isdisjoint(map(str.strip, map(str, map(itemgetter(key), rows))))


def _data_rows(
    sheet: Sheet, header: Header, numbers: Sequence[int], rows: list[Row], last: int
) -> tuple[list[int], list[Row]]:
    """Without blank rows, comments and repeats of the header, and each reaching column `last`."""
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
            quote = f"a cell that holds {sheet.delimiter!r} needs quotation marks"
            advice = "write NA for an empty cell" if len(texts) < width else quote
            raise ValueError(f"{sheet.label}, row {number}: {len(texts)} cells under a header of {width}; {advice}")
        kept.append(number)
        data.append([*row, *[""] * (last + 1 - len(row))])
    return kept, data
