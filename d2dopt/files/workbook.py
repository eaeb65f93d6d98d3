"""A workbook's cells, read in a process of its own: ``python workbook.py FILE`` writes them out as a pickle.

The reader sets memory aside for whatever size a sheet claims, and ends its process if it gets none.
"""

import io
import pickle
import re
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

UNCOMPUTED = "a formula with no stored value"
MAX_CELLS, MAX_UNPACKED_BYTES, _MAX_MEMORY_BYTES = 50_000_000, 1 << 30, 1 << 32

# A cell's place, its other attributes, and what follows its formula.
_FORMULA = re.compile(rb'<c( r="\w+")?([^<>]*)>\s*<f\b[^<>]*(?:/>|>[^<]*</f>)\s*(?:<v ?/>|<v>(0?)</v>)?\s*</c>')


def _sheets(path: Path) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum

    marked = path.suffix.lower() in (".xlsx", ".xlsm") and zipfile.is_zipfile(path) and _with_formulas_marked(path)
    book, sheets = CalamineWorkbook.from_object(marked or path), {}
    for name in (sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet):
        grid = book.get_sheet_by_name(name, load_merged_cells=False)
        if (grid.total_height + 1) * grid.width > MAX_CELLS:
            raise ValueError(f"sheet {name!r} spans over {MAX_CELLS:,} cells")
        rows = grid.iter_rows(preserve_errors=True) if grid.height else ()  # #REF! must not pass for an empty cell.
        sheets[name] = [
            [cell.value if type(cell) is CellError else cell for cell in row] if row.count("") < len(row) else []
            for row in rows
        ]
    return sheets


def _with_formulas_marked(path: Path) -> io.BytesIO | None:
    """A copy in which each formula that was never computed holds `UNCOMPUTED`, or ``None`` if there is none.

    Libraries that write workbooks store no value for a formula, or store 0 and ask for a recalculation on loading.
    """
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"unpacked, it is over the limit of {MAX_UNPACKED_BYTES >> 20:,} MiB")
        parts = {name: archive.read(name) for name in archive.namelist()}
    is_stale = b'fullCalcOnLoad="1"' in parts.get("xl/workbook.xml", b"")

    def mark(cell: re.Match[bytes]) -> bytes:
        if not is_stale and (cell[3] or b't="str"' in cell[2]):  # It was computed, as 0 or as empty text.
            return cell[0]
        return b'<c%s t="inlineStr"><is><t>%s</t></is></c>' % (cell[1] or b"", UNCOMPUTED.encode())

    marked = {name: _FORMULA.sub(mark, xml) for name, xml in parts.items() if "sheets/" in name and b"</f>" in xml}
    if not marked:
        return None
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
        for name, data in (parts | marked).items():
            archive.writestr(name, data)
    copy.seek(0)
    return copy


if __name__ == "__main__":
    with suppress(ImportError, ValueError, OSError):  # Not every system limits a process's memory.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    try:
        pickle.dump(_sheets(Path(sys.argv[1])), sys.stdout.buffer)
    except Exception as error:
        sys.exit(str(error) or "it is too large")
