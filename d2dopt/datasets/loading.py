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
from d2dopt.catalogue.entries import ProblemKind
from d2dopt.catalogue.problems import PROBLEMS, kind_of
from d2dopt.datasets import parquet
from d2dopt.datasets.columns import SPLITS
from d2dopt.datasets.folder import Folder, Shard
from d2dopt.datasets.rows import Label, label_from, problem_from, split_numbers


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Stored problems with their labels, as `load` and `generate` return them.

    Iterate over it, as often as you like, for ``(problem, label)`` pairs in order of instance. ``len`` counts them.
    One shard is in memory at a time, and each file is checked against its checksum as it is read.

    Attributes
    ----------
    folder : object
        The manifest, for the package's own use. `path`, `recipe` and `statuses` tell what it holds.
    split : str or None
        The split that it holds, or ``None`` for all rows.
    problem_kind : ProblemKind or None
        The problem's entry. For a problem of your own it is ``None`` unless `load` was given the class.
    ranks : range
        Which of the split's rows it holds, counting from 0. `first` and `part` narrow this.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> dataset = d2d.datasets.generate("max-links", "ten", count=10, devices=20, workers=0)
    >>> [label.instance for problem, label in dataset.first(7).part(1, 2)]
    [1, 3, 5]
    """

    folder: Folder
    split: str | None = None
    problem_kind: ProblemKind | None = None
    ranks: range = range(2**60)

    @property
    def path(self) -> Path:
        """The dataset's folder."""
        return self.folder.path

    @property
    def kind(self) -> str:
        """The name of the problem, such as ``"max-links"``."""
        return self.folder.recipe["problem"]

    @property
    def recipe(self) -> dict[str, Any]:
        """All that decided the rows: the problem, the seed, the parameters or the generator, and the method."""
        return self.folder.recipe

    @property
    def statuses(self) -> dict[str, int]:
        """How many rows of the whole dataset have each status."""
        return dict(sum((Counter(file.statuses) for file in self.folder.files), Counter()))

    def part(self, index: int, parts: int) -> "Dataset":
        """One of several disjoint shares of the rows, as for the workers of a data loader.

        Parameters
        ----------
        index : int
            Which share, from 0.
        parts : int
            How many shares there are.

        Returns
        -------
        Dataset
            Every `parts`-th row from row `index` on.
        """
        index = checks.whole("index", index, at_most=checks.whole("parts", parts, at_least=1) - 1)
        return replace(self, ranks=self.ranks[index::parts])

    def first(self, count: int) -> "Dataset":
        """The rows at the start.

        Parameters
        ----------
        count : int
            How many to keep.

        Returns
        -------
        Dataset
            The first `count` rows, or all if there are fewer.
        """
        return replace(self, ranks=self.ranks[: checks.whole("count", count)])

    def tables(self) -> Iterator[pa.Table]:
        """The rows as they are stored, without rebuilding the problems.

        Yields
        ------
        pyarrow.Table
            One for each shard, in order of instance. The dataset's card explains the columns.
        """
        for shard, chosen in self._chosen():
            if chosen:
                table = self.folder.table(shard, self.split)
                yield table if len(chosen) == len(table) else table.take(np.array(chosen))

    def __iter__(self) -> Iterator[tuple[Any, Label]]:
        kind = known_kind(self)
        rows = (row for table in self.tables() for row in parquet.rows_of(table))
        return ((problem_from(kind, row), label_from(kind, row)) for row in rows)

    def __len__(self) -> int:
        return sum(len(chosen) for _, chosen in self._chosen())

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r}, {len(self):,} {self.kind} rows{f', {self.split}' if self.split else ''})"

    def _chosen(self) -> Iterator[tuple[Shard, range]]:
        """Each shard, with the positions of this part's rows among its rows of this split."""
        seen = 0
        for shard in self.folder.shards:
            rows = len(shard.instances)
            if self.split is not None:
                rows = int(np.count_nonzero(split_numbers(shard.instances) == SPLITS.index(self.split)))
            ahead = self.ranks[bisect_left(self.ranks, seen) :]
            if not ahead:
                return
            yield shard, range(rows)[ahead.start - seen : ahead.stop - seen : ahead.step]
            seen += rows


def load(path: str | PathLike[str], split: str | None = None, *, problem: type | None = None) -> Dataset:
    """Open a dataset of any format version. Nothing is read but its manifest until the rows are asked for.

    Parameters
    ----------
    path : str or path
        The dataset's folder.
    split : {"train", "validation", "test"}, optional
        Only these rows, which are 80%, 10% and 10% of all. A row's split depends on its number alone, so extending a
        dataset moves none.
    problem : class, optional
        The class of the problems, if it is your own. A dataset holds no code and never causes an import, so without the
        class only its tables can be read.

    Returns
    -------
    Dataset

    Raises
    ------
    ValueError
        If the folder is not a dataset, is of a later format version, or holds another kind of problem than `problem`.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> _ = d2d.datasets.generate("max-links", "thirty", count=30, devices=20, workers=0)
    >>> [label.instance for problem, label in d2d.datasets.load("thirty", "test")]
    [8, 21, 29]
    """
    if split is not None and split not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)} or None, got {split!r}")
    folder = Folder.open(Path(path).expanduser().absolute())
    name = folder.recipe["problem"]
    kind = PROBLEMS.get(name) if problem is None else kind_of(problem)
    if kind and kind.name != name:
        raise ValueError(f"{path} holds {name} problems, not {kind.name}")
    return Dataset(folder, split, kind)


def known_kind(dataset: Dataset) -> ProblemKind:
    if dataset.problem_kind is None:
        raise ValueError(
            f"{dataset.path} holds {dataset.kind} problems, which this release does not have: if they are your own, "
            "pass their class to load or verify as `problem`"
        )
    return dataset.problem_kind
