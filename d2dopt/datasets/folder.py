"""A dataset's folder: its manifest and its shards, kept consistent whenever the writer stops.

A shard is written under a staging name, then entered in the manifest, then moved into ``data/``. So ``data/`` holds
only whole shards that the manifest knows, and a shard that still has its staging file is not yet part of the dataset.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from filelock import FileLock, Timeout

from d2dopt.datasets import parquet
from d2dopt.datasets.columns import FORMAT_VERSION

MANIFEST, CARD, DATA = "manifest.json", "README.md", "data"
_FORMAT, _LOCK, _STAGING = "d2dopt-dataset", ".d2dopt.lock", ".d2dopt-staging-"


class Shard(NamedTuple):
    """A file of `rows` consecutive instances. `statuses` counts them by status."""

    file: str
    first: int
    rows: int
    sha256: str
    statuses: dict[str, int]

    @property
    def instances(self) -> range:
        return range(self.first, self.first + self.rows)


@dataclass
class Folder:
    """`shards` are in order of instance."""

    path: Path
    library_version: str
    recipe: dict[str, Any]
    columns: list[str]
    shards: list[Shard] = field(default_factory=list)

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
            shards = [Shard(**entry) for entry in manifest["shards"]]
            if any(shard.file != _shard_file(shard.instances) for shard in shards):
                raise ValueError("a shard's name does not match its rows")
            shards = [shard for shard in shards if not _staging(path, shard.file).exists()]
            return cls(path, manifest["library_version"], manifest["recipe"], manifest["columns"], shards)

    def content(self, shard: Shard) -> bytes:
        """The shard's bytes, checked against the manifest."""
        file = self.path / shard.file
        if not file.exists():
            raise ValueError(f"{file} is missing; generating the dataset again makes it anew")
        content = file.read_bytes()
        if hashlib.sha256(content).hexdigest() != shard.sha256:
            raise ValueError(f"{file} does not match its checksum; delete it, and generating again makes it anew")
        return content

    def table(self, shard: Shard) -> pa.Table:
        return parquet.decode(self.content(shard), shard.file)

    def require_no_strangers(self) -> None:
        """Other programs read all of ``data/``, so a file that the manifest lacks would pass for part of the set."""
        known = {self.path / shard.file for shard in self.shards}
        for file in sorted((self.path / DATA).glob("[!.]*")):
            if file not in known:
                raise ValueError(f"{file} is not part of the dataset; move it out of {DATA}/")

    def missing(self, count: int) -> list[range]:
        """The runs of instances below `count` that no shard holds."""
        starts = [0, *(shard.instances.stop for shard in self.shards)]
        stops = [*(min(shard.first, count) for shard in self.shards), count]
        return [range(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]

    def add(self, instances: range, content: bytes, statuses: dict[str, int]) -> None:
        shard = Shard(
            _shard_file(instances), instances[0], len(instances), hashlib.sha256(content).hexdigest(), statuses
        )
        staged = self._stage(shard.file, content)
        shards = sorted([*self.shards, shard], key=lambda one: one.first)
        self._write_manifest(shards)
        (self.path / DATA).mkdir(exist_ok=True)
        staged.replace(self.path / shard.file)
        self.shards = shards

    def clear_staging(self) -> None:
        """Remove what a stopped writer left. The manifest goes first, since it may list a staged shard."""
        if staged := list(self.path.glob(f"{_STAGING}*")):
            if (self.path / MANIFEST).exists():
                self._write_manifest(self.shards)
            for file in staged:
                file.unlink(missing_ok=True)

    def write(self, name: str, text: str) -> None:
        self._stage(name, text.encode()).replace(self.path / name)

    def _write_manifest(self, shards: list[Shard]) -> None:
        manifest = {
            "format": _FORMAT,
            "format_version": FORMAT_VERSION,
            "library_version": self.library_version,
            "recipe": self.recipe,
            "columns": self.columns,
            "rows": sum(shard.rows for shard in shards),
        }
        # One line for each shard, which is also many times quicker to write than indented JSON.
        lines = ",".join(f"\n    {json.dumps(shard._asdict())}" for shard in shards)
        self.write(MANIFEST, f'{json.dumps(manifest, indent=2)[:-2]},\n  "shards": [{lines}\n  ]\n}}\n')

    def _stage(self, name: str, content: bytes) -> Path:
        staged = _staging(self.path, name)
        try:
            with staged.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            with suppress(OSError):
                staged.unlink()
            raise OSError(error.errno, error.strerror, str(self.path / name)) from error
        return staged


@contextmanager
def sole_writer(path: Path) -> Iterator[Folder | None]:
    """Lock a new or empty folder, or a dataset, which is then returned. The lock ends with its process."""
    if (path / MANIFEST).exists():
        Folder.open(path)  # Leaves no lock file in a folder that is not ours.
    elif path.exists():
        for file in path.iterdir():
            if not file.name.startswith((_LOCK, _STAGING, ".DS_Store", "lost+found")):
                raise ValueError(f"{path} holds something other than a dataset ({file.name}); choose an empty folder")
    path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ValueError(f"another run is writing to {path}; wait for it, or choose another folder") from None
    try:
        yield Folder.open(path) if (path / MANIFEST).exists() else None
    finally:
        lock.release()


def _shard_file(instances: range) -> str:
    return f"{DATA}/{instances.start:012d}-{instances.stop - 1:012d}.parquet"


def _staging(path: Path, name: str) -> Path:
    return path / f"{_STAGING}{Path(name).name}.tmp"


@contextmanager
def _as_bad_manifest(file: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{file} is damaged or is not a d2dopt manifest ({type(error).__name__}: {error})") from None
