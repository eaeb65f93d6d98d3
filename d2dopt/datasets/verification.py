"""Checking a stored dataset: its files against the manifest, and every label against its problem."""

import math
from concurrent.futures import Executor
from functools import partial
from os import PathLike
from typing import Any

from d2dopt.catalogue.entries import ProblemKind
from d2dopt.datasets import parquet
from d2dopt.datasets.columns import SPLITS
from d2dopt.datasets.folder import File, Shard
from d2dopt.datasets.loading import Dataset, known_kind, load
from d2dopt.datasets.rows import Label, label_from, problem_from, split_numbers
from d2dopt.parallel import progress_bar, start_workers
from d2dopt.solvers.result import Status, relative_gap
from d2dopt.solvers.solve import solve

_ROUNDING = 1e-7


def verify(
    path: str | PathLike[str],
    *,
    problem: type | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> Dataset:
    """Check a dataset's files against its manifest, and every label against its problem.

    Each file must match its checksum, and no row may be missing. Each label must be feasible for the problem that is
    rebuilt from its row, have the stored objective, and agree with its bound and status. Bounds are not proved again.

    Parameters
    ----------
    path : str or path
        The dataset's folder.
    problem : class, optional
        The class of the problems, if it is your own.
    workers, executor, scheduler, progress : optional
        As for `generate`, except that a dataset of one shard is checked in this process by default.

    Returns
    -------
    Dataset
        The dataset, if it is sound.

    Raises
    ------
    ValueError
        Naming the first faulty file or instance.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> _ = d2d.datasets.generate("max-links", "sound", count=5, devices=20, workers=0)
    >>> len(d2d.datasets.verify("sound"))
    5
    """
    dataset = load(path, problem=problem)
    folder, rows = dataset.folder, len(dataset)
    folder.require_no_strangers()
    if gaps := folder.missing(rows):
        raise ValueError(f"{folder.path} lacks the rows from {gaps[0].start} on; generating again makes them")
    if workers is None and executor is None and scheduler is None and len(folder.shards) <= 1:
        workers = 0
    check = partial(_verify_file, known_kind(dataset), folder.recipe["tol"])
    with start_workers(check, workers, executor, scheduler) as pool, progress_bar(rows, 0, "rows", progress) as bar:
        for result in pool.run((shard, file, folder.content(file)) for shard in folder.shards for file in shard.files):
            bar.update(result())
    return dataset


def _verify_file(kind: ProblemKind, tol: float | None, task: tuple[Shard, File, bytes]) -> int:
    shard, file, content = task
    table = parquet.decode(content, file.file)
    splits = zip(shard.instances, (SPLITS[number] for number in split_numbers(shard.instances)), strict=True)
    own = {instance: split for instance, split in splits if file.file in (shard.name(split), shard.name(None))}
    for name, expected in ("instance", own.keys()), ("split", own.values()):
        if table[name].to_pylist() != list(expected) or len(table) != file.rows:
            raise ValueError(f"{file.file}: its column {name} does not match the manifest")
    for row in parquet.rows_of(table):
        try:
            _verify_label(kind, problem_from(kind, row), label_from(kind, row), kind.tol if tol is None else tol)
        except ValueError as error:
            raise ValueError(f"{file.file}, instance {row['instance']}: {error}") from None
    if parquet.statuses_of(table) != file.statuses:
        raise ValueError(f"{file.file}: its column status does not match the manifest")
    return file.rows


def _verify_label(kind: ProblemKind, problem: Any, label: Label, tol: float) -> None:
    if label.status is None:  # Unlabelled.
        return
    objective, repairs = _score(kind, problem, label)
    if (objective is None) != (label.status == Status.INFEASIBLE):
        raise ValueError(f"its status is {label.status}, but it is {'in' * (objective is None)}feasible")
    if objective is None:
        return
    if repairs:
        raise ValueError(f"its label is not feasible; a repair {repairs[0]}")
    if label.objective is None or not math.isclose(objective, label.objective, rel_tol=_ROUNDING):
        raise ValueError(f"its objective is stored as {label.objective}, but its label gives {objective}")
    if label.bound is not None and (label.bound < label.objective if kind.maximise else label.bound > label.objective):
        raise ValueError(f"its label, at {label.objective}, beats its bound of {label.bound}")
    gap = relative_gap(label.objective, label.bound)
    if label.status == Status.OPTIMAL and (gap is None or gap > tol):
        raise ValueError(f"its status is optimal, but its objective is {label.objective} and its bound {label.bound}")


def _score(kind: ProblemKind, problem: Any, label: Label) -> tuple[float | None, tuple[str, ...]]:
    """The label's objective on `problem`, or ``None`` if that is infeasible, and the repairs that the label needs."""
    if label.solution is None:
        return None if kind.find_infeasibility and kind.find_infeasibility(problem) else math.nan, ()
    if kind.evaluate:
        return kind.evaluate(problem, label.solution).objective, ()
    result = solve(problem, lambda _: label.solution)
    return result.objective, result.repairs
