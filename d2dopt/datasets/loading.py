"""Reading a dataset back, one shard at a time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from d2dopt import checks
from d2dopt.datasets import parquet
from d2dopt.datasets.folder import Folder, Shard
from d2dopt.datasets.rows import SPLITS, Label, label_from, problem_from, split_numbers


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Iterate over it, as often as you like, for ``(problem, label)`` pairs in order of instance.

    One shard is in memory at a time, and each is checked against its checksum as it is read.
    """

    folder: Folder
    split: str | None = None
    _ranks: range = range(2**60)  # Which of the split's rows are in this part.

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def kind(self) -> str:
        """``"max-links"`` or ``"min-age"``."""
        return self.folder.recipe["problem"]

    @property
    def recipe(self) -> dict[str, Any]:
        return self.folder.recipe

    @property
    def statuses(self) -> dict[str, int]:
        """How many rows of the whole dataset have each status."""
        return dict(sum((Counter(shard.statuses) for shard in self.folder.shards), Counter()))

    def part(self, index: int, parts: int) -> "Dataset":
        """Every `parts`-th row from row `index` on: one share for each worker of a data loader."""
        index = checks.whole("index", index, at_most=checks.whole("parts", parts, at_least=1) - 1)
        return replace(self, _ranks=self._ranks[index::parts])

    def first(self, count: int) -> "Dataset":
        """The first `count` rows, or all if there are fewer."""
        return replace(self, _ranks=self._ranks[: checks.whole("count", count)])

    def tables(self) -> Iterator[pa.Table]:
        """The rows as Arrow tables, one for each shard."""
        for shard, chosen in self._chosen():
            if len(chosen):
                table = self.folder.table(shard)
                yield table if len(chosen) == shard.rows else table.take(chosen)

    def __iter__(self) -> Iterator[tuple[Any, Label]]:
        for table in self.tables():
            for row in parquet.rows_of(table):
                yield problem_from(self.kind, row), label_from(self.kind, row)

    def __len__(self) -> int:
        return sum(len(chosen) for _, chosen in self._chosen())

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r}, {len(self):,} {self.kind} rows{f', {self.split}' if self.split else ''})"

    def _chosen(self) -> Iterator[tuple[Shard, np.ndarray]]:
        """Each shard, with the positions in it of this split's and this part's rows."""
        seen = 0
        for shard in self.folder.shards:
            positions = np.arange(shard.rows)
            if self.split is not None:
                positions = positions[split_numbers(shard.instances) == SPLITS.index(self.split)]
            ahead = self._ranks[bisect_left(self._ranks, seen) :]
            if not ahead:
                return
            yield shard, positions[ahead.start - seen : ahead.stop - seen : ahead.step]
            seen += len(positions)


def load(path: str | PathLike[str], split: str | None = None) -> Dataset:
    """The dataset in the folder `path`, or its ``"train"``, ``"validation"`` or ``"test"`` rows.

    They are 80%, 10% and 10% of the rows. A row's split depends on its number alone, so extending moves none.
    """
    if split is not None and split not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)} or None, got {split!r}")
    return Dataset(Folder.open(Path(path).expanduser().absolute()), split)
