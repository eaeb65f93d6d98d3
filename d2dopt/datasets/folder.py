"""A dataset's folder: its manifest and its shards, kept consistent whenever the writer stops.

A shard's files are written to a staging folder, then entered in the manifest, then moved into ``data/``. So ``data/``
holds only whole files that the manifest knows, and the next writer finishes any move that was cut short.
"""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from filelock import FileLock, Timeout

from d2dopt.atomic import TEMPORARY, write_whole
from d2dopt.datasets import parquet
from d2dopt.datasets.columns import FORMAT_VERSION, SPLITS

MANIFEST, CARD, DATA = "manifest.json", "README.md", "data"
_FORMAT, _LOCK, _STAGING = "d2dopt-dataset", ".d2dopt.lock", f"{TEMPORARY}staging"


class File(NamedTuple):
    """An entry of the manifest. `first` is the first instance of the file's shard, and `statuses` counts its `rows`."""

    file: str
    first: int
    rows: int
    sha256: str
    statuses: dict[str, int]


class Shard(NamedTuple):
    """Consecutive instances, in a file for each split that has any. Format version 1 had one file for them all."""

    instances: range
    files: list[File]

    def name(self, split: str | None) -> str:
        return f"{DATA}/{self.instances[0]:012d}-{self.instances[-1]:012d}{f'-{split}' if split else ''}.parquet"


@dataclass
class Folder:
    """`shards` are in order of instance."""

    path: Path
    library_version: str
    recipe: dict[str, Any]
    columns: list[str]
    shards: list[Shard] = field(default_factory=list)
    format_version: int = FORMAT_VERSION

    @classmethod
    def open(cls, path: Path) -> "Folder":
        file = path / MANIFEST
        if not file.is_file():
            hint = f"; its parent, {path.parent}, is one" if (path.parent / MANIFEST).is_file() else ""
            raise ValueError(f"{path} is not a dataset: it has no {MANIFEST}{hint}")
        with _as_bad_manifest(file):
            manifest = json.loads(file.read_bytes())
            if manifest["format"] != _FORMAT:
                raise ValueError(f"its format is {manifest['format']!r}")
            version = int(manifest["format_version"])
        parquet.require_known_version(file, version)
        with _as_bad_manifest(file):
            shards = []
            for first, entries in groupby((File(**entry) for entry in manifest["shards"]), lambda one: one.first):
                files = list(entries)
                shard = Shard(range(first, first + sum(one.rows for one in files)), files)
                if not {one.file for one in files} <= {shard.name(split) for split in (*SPLITS, None)}:
                    raise ValueError("a shard's name does not match its rows")
                # A writer of format version 1 that stopped before its last move left a shard that never counted.
                if version > 1 or not (path / f"{_STAGING}-{Path(files[0].file).name}.tmp").exists():
                    shards.append(shard)
            return cls(path, manifest["library_version"], manifest["recipe"], manifest["columns"], shards, version)

    @property
    def files(self) -> list[File]:
        return [file for shard in self.shards for file in shard.files]

    def content(self, file: File) -> bytes:
        """The file's bytes, checked against the manifest."""
        content, path = None, self.path / file.file
        for place in self._staged(file), path:  # In this order, since a writer may move it meanwhile.
            with suppress(FileNotFoundError):
                if hashlib.sha256(content := place.read_bytes()).hexdigest() == file.sha256:
                    return content
        if content is None:
            raise ValueError(f"{path} is missing; generating the dataset again makes it anew")
        raise ValueError(f"{path} does not match its checksum; delete it, and generating again makes it anew")

    def table(self, shard: Shard, split: str | None = None) -> pa.Table:
        """The shard's rows, or those of one split, in order of instance."""
        files = [file for file in shard.files if split is None or file.file in (shard.name(split), shard.name(None))]
        table = parquet.merged([parquet.decode(self.content(file), file.file) for file in files])
        return table if split is None else parquet.of_split(table, split)

    def require_no_strangers(self) -> None:
        """Other programs read all of ``data/``, so a file that the manifest lacks would pass for part of the set."""
        known = {self.path / file.file for file in self.files}
        for file in sorted((self.path / DATA).glob("[!.]*")):
            if file not in known:
                raise ValueError(f"{file} is not part of the dataset; move it out of {DATA}/")

    def missing(self, count: int) -> list[range]:
        """The runs of instances below `count` that no shard holds."""
        starts = [0, *(shard.instances.stop for shard in self.shards)]
        stops = [*(min(shard.instances.start, count) for shard in self.shards), count]
        return [range(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]

    def add(self, instances: range, table: pa.Table) -> None:
        """Store `table` as a shard, in the place of any that holds the same instances."""
        shard = Shard(instances, [])
        (self.path / _STAGING).mkdir(exist_ok=True)
        for split in SPLITS:
            if len(rows := parquet.of_split(table, split)):
                content, statuses = parquet.encode(rows), parquet.statuses_of(rows)
                file = File(shard.name(split), instances[0], len(rows), hashlib.sha256(content).hexdigest(), statuses)
                write_whole(self._staged(file), content)
                shard.files.append(file)
        others = [one for one in self.shards if one.instances != instances]
        self.write_manifest(sorted([*others, shard], key=lambda one: one.instances.start))
        self._move_in(shard)

    def settle(self) -> None:
        """Finish the moves of a writer that stopped, and remove what else it left."""
        if left := list(self.path.glob(f"{TEMPORARY}*")):
            if (self.path / MANIFEST).exists():
                self.write_manifest(self.shards)
            for shard in self.shards:
                self._move_in(shard)
            for path in left:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def write_manifest(self, shards: list[Shard]) -> None:
        manifest = {
            "format": _FORMAT,
            "format_version": self.format_version,
            "library_version": self.library_version,
            "recipe": self.recipe,
            "columns": self.columns,
            "rows": sum(len(shard.instances) for shard in shards),
        }
        # One line for each file, which is also many times quicker to write than indented JSON.
        lines = ",".join(f"\n    {json.dumps(file._asdict())}" for shard in shards for file in shard.files)
        text = f'{json.dumps(manifest, indent=2)[:-2]},\n  "shards": [{lines}\n  ]\n}}\n'
        write_whole(self.path / MANIFEST, text.encode())
        self.shards = shards

    def _move_in(self, shard: Shard) -> None:
        for file in shard.files:
            staged = self._staged(file)
            if staged.exists() and hashlib.sha256(staged.read_bytes()).hexdigest() == file.sha256:
                (self.path / DATA).mkdir(exist_ok=True)
                (self.path / shard.name(None)).unlink(missing_ok=True)  # The same rows, in format version 1.
                staged.replace(self.path / file.file)

    def _staged(self, file: File) -> Path:
        return self.path / _STAGING / Path(file.file).name


@contextmanager
def sole_writer(path: Path) -> Iterator[Folder | None]:
    """Lock a new or empty folder, or a dataset, which is then returned. The lock ends with its process."""
    if (path / MANIFEST).exists():
        Folder.open(path)  # Leaves no lock file in a folder that is not ours.
    elif path.exists():
        for file in path.iterdir():
            if not file.name.startswith((_LOCK, TEMPORARY, ".DS_Store", "lost+found")):
                raise ValueError(f"{path} holds something other than a dataset ({file.name}); choose an empty folder")
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another run is writing to {path}; wait for it, or choose another folder") from None
    try:
        folder = Folder.open(path) if (path / MANIFEST).exists() else None
        (folder or Folder(path, "", {}, [])).settle()
        yield folder
    finally:
        with suppress(OSError):  # It stays if it holds anything.
            (path / _STAGING).rmdir()
        lock.release()


@contextmanager
def _as_bad_manifest(file: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        raise ValueError(f"{file} is damaged or is not a d2dopt manifest ({type(error).__name__}: {error})") from None
