"""Reading a dataset back, one shard at a time."""

import operator
import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from d2dopt import checks
from d2dopt.catalogue.entries import ProblemKind
from d2dopt.catalogue.problems import PROBLEMS, kind_of
from d2dopt.datasets import parquet
from d2dopt.datasets.columns import SPLITS
from d2dopt.datasets.folder import Folder, Shard
from d2dopt.datasets.network_rows import Row
from d2dopt.datasets.rows import Label, columns_of, label_from, problem_from, split_numbers

_KEPT_BYTES, _ROW_BYTES = 2 << 30, 2 << 10  # The second is what Python's objects add to a row.


class Item(NamedTuple):
    problem: Any
    label: Label


class _Kept(dict[Any, tuple[list[Row], int]]):
    """The rows of the shards that were indexed, and their size. A copy in another process starts empty."""

    def __reduce__(self) -> Any:
        return _Kept, ()


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Stored problems with their labels, as `load` and `generate` return them.

    Iterate over it, as often as you like, for ``(problem, label)`` pairs in order of instance. ``len`` counts them.
    One shard is in memory at a time, and each file is checked against its checksum as it is read.

    ``dataset[i]`` is one pair, and a slice is a smaller dataset. Indexing keeps up to 2 GB of shards in memory, so it
    is quick in any order. torch's ``DataLoader`` takes a dataset as it is, and makes each batch a list of problems and
    a list of labels.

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
    transform : callable or None
        What `map` was given.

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
    transform: Callable[[Any, Label], Any] | None = None
    _kept: _Kept = field(default_factory=_Kept, init=False)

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
        """How many rows of the whole dataset have each status. It is empty if they are unlabelled."""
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

    def map(self, transform: Callable[[Any, Label], Any]) -> "Dataset":
        """The same rows, each turned into something else as it is read.

        Parameters
        ----------
        transform : callable
            ``transform(problem, label)``, such as `learned.to_tensors` or `learned.to_graph`.

        Returns
        -------
        Dataset
            Its items are what `transform` returns.
        """
        if not callable(transform) or self.transform is not None:
            raise TypeError("map takes one function of (problem, label), and can be applied only once")
        return replace(self, transform=transform)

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

    def __iter__(self) -> Iterator[Any]:
        kind = known_kind(self)
        return (self._item(kind, row) for table in self.tables() for row in parquet.rows_of(table))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            if (ranks := self._held[index]).step < 0:
                raise ValueError("a slice of a dataset must run forwards")
            return replace(self, ranks=ranks)
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no row {index} in {self}")
        kind, number = known_kind(self), bisect_right(self._starts, rank := self._held[index]) - 1
        if (kept := self._kept.get(number)) is None:
            table = self.folder.table(self.folder.shards[number], self.split)
            while sum(size for _, size in self._kept.values()) > _KEPT_BYTES:
                self._kept.popitem()
            kept = self._kept[number] = list(parquet.rows_of(table)), table.nbytes + _ROW_BYTES * len(table)
        if collation := sys.modules.get("torch.utils.data._utils.collate"):  # torch's own table of how types batch.
            collation.default_collate_fn_map.setdefault(Item, _as_lists)
        return self._item(kind, kept[0][rank - self._starts[number]])

    def __len__(self) -> int:
        return len(self._held)

    def _item(self, kind: ProblemKind, row: Row) -> Any:
        item = Item(problem_from(kind, row), label_from(kind, row, self._other_columns))
        return item if self.transform is None else self.transform(*item)

    @cached_property
    def _other_columns(self) -> list[str]:
        usual = columns_of(known_kind(self), {})
        return [name for name in self.folder.columns if name not in usual]

    @cached_property
    def _starts(self) -> list[int]:
        """The rank of each shard's first row of this split, and then the number of those rows."""
        counts = (
            np.count_nonzero(split_numbers(one.instances) == SPLITS.index(self.split))
            if self.split
            else len(one.instances)
            for one in self.folder.shards
        )
        return list(accumulate(map(int, counts), initial=0))

    @cached_property
    def _held(self) -> range:
        return self.ranks[: bisect_left(self.ranks, self._starts[-1])]

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r}, {len(self):,} {self.kind} rows{f', {self.split}' if self.split else ''})"

    def _chosen(self) -> Iterator[tuple[Shard, range]]:
        """Each shard, with the positions of this part's rows among its rows of this split."""
        for shard, (start, stop) in zip(self.folder.shards, pairwise(self._starts), strict=True):
            own = self._held[bisect_left(self._held, start) : bisect_left(self._held, stop)]
            yield shard, range(own.start - start, own.stop - start, own.step)


def _as_lists(items: list[Item], **_: Any) -> tuple[list[Any], list[Label]]:
    return [item.problem for item in items], [item.label for item in items]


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
