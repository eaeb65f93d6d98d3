"""Checking a stored dataset: its files against the manifest, and every label against its problem."""

import math
from collections import Counter
from concurrent.futures import Executor
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from d2dopt.datasets import parquet
from d2dopt.datasets.columns import MAX_LINKS
from d2dopt.datasets.folder import Shard
from d2dopt.datasets.loading import Dataset, load
from d2dopt.datasets.rows import SPLITS, Label, label_from, problem_from, split_numbers
from d2dopt.parallel import progress_bar, start_workers
from d2dopt.solvers.methods import FAMILIES
from d2dopt.solvers.result import Status, relative_gap
from d2dopt.solvers.solve import solve

_ROUNDING = 1e-7


def verify(
    path: str | PathLike[str],
    *,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> Dataset:
    """Return the dataset if it is sound, or raise a `ValueError` that names the first faulty file or instance.

    Each file must match its checksum, and no row may be missing. Each label must be feasible for the problem that is
    rebuilt from its row, have the stored objective, and agree with its bound and status. Bounds are not proved again.

    The options are those of `generate`, except that a dataset of one shard is checked in this process by default.
    """
    dataset = load(path)
    folder, rows = dataset.folder, len(dataset)
    folder.require_no_strangers()
    if gaps := folder.missing(rows):
        raise ValueError(f"{folder.path} lacks the rows from {gaps[0].start} on; generating again makes them")
    if workers is None and executor is None and scheduler is None and len(folder.shards) <= 1:
        workers = 0
    check = partial(_verify_shard, dataset.kind, folder.recipe["tol"])
    with start_workers(check, workers, executor, scheduler) as pool, progress_bar(rows, 0, "rows", progress) as bar:
        for result in pool.run((shard, folder.content(shard)) for shard in folder.shards):
            bar.update(result())
    return dataset


def _verify_shard(kind: str, tol: float | None, task: tuple[Shard, bytes]) -> int:
    shard, content = task
    table = parquet.decode(content, shard.file)
    listed = {"instance": list(shard.instances), "split": [SPLITS[n] for n in split_numbers(shard.instances)]}
    for name, expected in listed.items():
        if table[name].to_pylist() != expected:
            raise ValueError(f"{shard.file}: its column {name} does not match the manifest")
    for row in parquet.rows_of(table):
        try:
            _verify_label(kind, problem_from(kind, row), label_from(kind, row), tol)
        except ValueError as error:
            raise ValueError(f"{shard.file}, instance {row['instance']}: {error}") from None
    if Counter(table["status"].to_pylist()) != shard.statuses:
        raise ValueError(f"{shard.file}: its column status does not match the manifest")
    return shard.rows


def _verify_label(kind: str, problem: Any, label: Label, tol: float | None) -> None:
    result = solve(problem, lambda _: np.empty((0, 2)) if label.solution is None else label.solution)
    if (result.status == Status.INFEASIBLE) != (label.status == Status.INFEASIBLE):
        raise ValueError(f"its status is {label.status}, but it is {'in' * (result.objective is None)}feasible")
    if result.objective is None:
        return
    if result.repairs:
        raise ValueError(f"its label is not feasible; a repair {result.repairs[0]}")
    if label.objective is None or not math.isclose(result.objective, label.objective, rel_tol=_ROUNDING):
        raise ValueError(f"its objective is stored as {label.objective}, but its label gives {result.objective}")
    if label.bound is not None and (
        label.bound < label.objective if kind == MAX_LINKS else label.bound > label.objective
    ):
        raise ValueError(f"its label, at {label.objective}, beats its bound of {label.bound}")
    gap = relative_gap(label.objective, label.bound)
    if label.status == Status.OPTIMAL and (gap is None or gap > (FAMILIES[type(problem)].tol if tol is None else tol)):
        raise ValueError(f"its status is optimal, but its objective is {label.objective} and its bound {label.bound}")
