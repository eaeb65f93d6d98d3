"""Any source of a table as rows of cells: delimited text, a workbook or a DataFrame."""

import csv
import gzip
import io
import os
import pickle
import subprocess
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from d2dopt.files import workbook

MAX_BYTES, MAX_COLUMNS = 1 << 30, 20_000
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DELIMITERS = (",", ";", "\t", "|", " ")
READABLE = "delimited text such as CSV (gzipped or not), workbooks, and matrices in .npy, .npz or .mat files"
_UNREADABLE = {
    "JSON": ".json .geojson .jsonl .ndjson",
    "XML": ".xml .kml .kmz .gpx .graphml .html",
    "YAML": ".yaml .yml",
    "HDF5": ".h5 .hdf5",
    "this format": ".parquet .feather .arrow .pkl .pickle .pt .pth .safetensors .zip .bz2 .xz .shp .gpkg .db .pdf",
}

Source = Any  # A path or a pandas DataFrame.
Row = Sequence[Any]

_BLOCK_BYTES = 1 << 20
_END = "\x03"  # A last line of our own, which only an open quotation mark can swallow.


class Sheet(NamedTuple):
    """One way to see a source. A text file has one for each delimiter, and the header decides between them."""

    label: str  # What errors call it.
    rows: Callable[[], Iterator[Row]]
    delimiter: str | None = None
    name: str | None = None  # Within a workbook.
    is_frame: bool = False  # Then the header comes first, the index is a column, and rows count from 0.


def open_sheets(source: Source, encoding: str | None) -> list[Sheet]:
    if hasattr(source, "itertuples"):
        return [Sheet("the DataFrame", partial(_frame_rows, source), is_frame=True)]
    if not isinstance(source, (str, os.PathLike)):
        raise TypeError(f"a table must be a file's path or a DataFrame, got {type(source).__name__}")
    path = Path(source)
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    if path.suffix.lower() in WORKBOOKS:
        return _workbook_sheets(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    for name in (name for name, suffixes in _UNREADABLE.items() if suffix in suffixes.split()):
        raise ValueError(f"{path}: {name} is not read. What is read: {READABLE}")
    data = _read_bytes(path)
    if data[:99].lstrip().startswith((b"{", b"[")) and data[-99:].rstrip().endswith((b"}", b"]")):
        raise ValueError(f"{path}: JSON is not read. What is read: {READABLE}")
    return [Sheet(str(path), partial(_text_rows, path, data, encoding, mark), mark) for mark in DELIMITERS]


def text_of(cell: Any) -> str:
    """A cell as it would be typed, without stray spaces. Workbooks hold the name 7 as 7.0."""
    if not isinstance(cell, str):
        if cell is None or cell != cell:
            return ""
        return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
    if cell.isascii():
        return cell.strip(" \t\r\n\x00")
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip().strip("\ufeff\u200b\x00")


def _read_bytes(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = b"".join(islice(iter(partial(file.read, _BLOCK_BYTES), b""), 1 + MAX_BYTES // _BLOCK_BYTES))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} cannot be decompressed: {error}") from None
    if len(data) > MAX_BYTES:
        raise _too_large(path)
    return data


def _too_large(path: Path) -> ValueError:
    return ValueError(f"{path} is over the limit of {MAX_BYTES >> 20:,} MiB")


def _text_rows(path: Path, data: bytes, encoding: str | None, delimiter: str) -> Iterator[Row]:
    try:
        lines = io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8-sig", newline="")
        reader = csv.reader(chain(lines, [_END]), delimiter=delimiter, skipinitialspace=True)
        for row in reader:
            if row == [_END]:
                return
            if row and row[-1].endswith(_END):
                line = reader.line_num - len(row[-1].splitlines()) + 1
                raise ValueError(f"{path}, line {line}: a quotation mark opens and never closes")
            if len(row) > MAX_COLUMNS:
                raise ValueError(f"{path}, line {reader.line_num}: over the limit of {MAX_COLUMNS:,} columns")
            yield row
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text. If it is text, save it as CSV UTF-8 or pass its encoding, such "
            "as encoding='cp1252' for Excel's plain CSV or encoding='utf-16' for its Unicode text. If not, its name "
            f"must end as its format's do. What is read: {READABLE}"
        ) from None
    except LookupError:
        raise ValueError(f"encoding must name a text encoding, got {encoding!r}") from None
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num}: {error}; is a quotation mark left open?") from None


def _workbook_sheets(path: Path) -> list[Sheet]:
    command = [sys.executable, "-P", workbook.__file__, str(path.absolute())]
    same_packages = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))}
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=same_packages, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().splitlines() or ["it is damaged or too large"]
        raise ValueError(f"{path} cannot be read as a workbook: {cause[0][:200]}")
    grids = pickle.loads(done.stdout)
    return [Sheet(f"{path}, sheet {name!r}", rows.__iter__, name=name) for name, rows in grids.items()]


def _frame_rows(frame: Any) -> Iterator[Row]:
    """The header and the rows, with the index as the first columns."""
    index = frame.index.to_frame()
    unnamed = "row number" if hasattr(frame.index, "step") else "index"  # A RangeIndex names devices as a last resort.
    unnamed = unnamed if frame.index.nlevels == 1 and frame.index.is_unique else ""
    yield [unnamed if name is None or name in frame.columns else name for name in frame.index.names] + [*frame.columns]
    columns = [column for part in (index, frame) for _, column in part.items()]
    yield from zip(*(column.to_numpy(object, na_value=None) for column in columns), strict=True)
