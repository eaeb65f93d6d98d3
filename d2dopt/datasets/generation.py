"""Generating a dataset: handing batches of instances to workers, and collecting their rows into shards."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from os import PathLike
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from d2dopt import checks
from d2dopt.datasets import parquet
from d2dopt.datasets.card import card
from d2dopt.datasets.folder import CARD, Folder, sole_writer
from d2dopt.datasets.loading import Dataset, load
from d2dopt.datasets.recipe import Batch, Recipe, rng_for
from d2dopt.datasets.resuming import take_over, try_out
from d2dopt.datasets.sources import Custom, Scenario
from d2dopt.parallel import WorkerDied, Workers, progress_bar, start_workers
from d2dopt.solvers.solve import Method

MAX_COUNT = 10**12
MAX_SHARDS = 50_000  # The manifest lists them all, and is written again after each.

_BATCH_SECONDS, _BATCH_BYTES = 0.2, 2 << 20
_SHARD_SECONDS, _SHARD_BYTES = 60.0, 64 << 20


def generate(
    source: str | Callable[..., Any],
    out: str | PathLike[str],
    *,
    count: int,
    seed: int = 0,
    method: Method = "auto",
    work_limit: float = 10.0,
    tol: float | None = None,
    shard_size: int = 5_000,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
    **parameters: Any,
) -> Dataset:
    """Label instances 0 to ``count - 1`` and store them in the folder `out`. Calling again resumes or extends.

    `source` is ``"max-links"`` or ``"min-age"``, for `random_cell` or `random_pairs`. `parameters` are then arguments
    of that scenario, its channel or the problem. Each is a value, a ``(low, high)`` range, a `LogUniform`, or a list to
    choose from. Or `source` is a function from a NumPy random generator to a problem. If it has a second parameter
    named ``instance``, it is told the instance's number.

    method, work_limit, tol: how `solve` labels each instance. No time limit applies, so the clock changes no row.
    shard_size: the most rows in a file. A file is also closed after 64 MB or a minute, which bounds what a crash loses.
    workers: how many processes to start: one per core by default. With 0 the work is done in this process.
    executor: any `concurrent.futures.Executor` instead. `workers` then tells its size.
    scheduler: a Dask cluster instead: its address, or a ``Client``. The workers need no access to `out`.
    progress: whether to show a bar. By default it shows on a terminal.
    """
    path = Path(out).expanduser().absolute()
    count = checks.whole("count", count, at_least=1, at_most=MAX_COUNT)
    shard_size = checks.whole("shard_size", shard_size, at_least=1)
    if count > MAX_SHARDS * shard_size:
        raise ValueError(f"shard_size must be at least {-(-count // MAX_SHARDS):,}, to keep to {MAX_SHARDS:,} files")
    seed = checks.whole("seed", seed)
    work_limit = checks.number("work_limit", work_limit, at_least=0)
    tol = None if tol is None else checks.number("tol", tol, at_least=0)
    recipe = Recipe(_source(source, seed, parameters), seed, method, work_limit, tol)
    # One thread here as in the workers, because the order of a threaded sum changes its last digits.
    with threadpool_limits(1), start_workers(recipe, workers, executor, scheduler) as pool:
        for _ in range(min(count, pool.size())):
            pool.submit(range(0))  # No rows: the workers load the library while this process checks the recipe.
        columns = recipe.columns()
        try_out(recipe)
        with sole_writer(path) as existing:
            folder = existing or Folder(path, recipe.library_version, recipe.describe(), columns)
            take_over(folder, recipe, count)
            if missing := folder.missing(count):
                folder.clear_staging()
                _fill(folder, missing, count, pool, shard_size, progress)
            _ensure_card(folder)
    return load(path)


def _source(source: str | Callable[..., Any], seed: int, parameters: dict[str, Any]) -> Scenario | Custom:
    if isinstance(source, str):
        return Scenario(source, parameters)
    if not callable(source):
        raise TypeError(f"source must be 'max-links', 'min-age' or a function, got {type(source).__name__}")
    if parameters:
        raise TypeError(f"generate has no option {next(iter(parameters))!r}; your own generator takes no parameters")
    return Custom(source, rng_for(seed, 0))


def _fill(
    folder: Folder, missing: list[range], count: int, pool: Workers, shard_size: int, progress: bool | None
) -> None:
    batches, writer = _Batches(missing, shard_size, pool.size), _ShardWriter(folder, shard_size)
    with progress_bar(count, count - sum(map(len, missing)), "rows", progress) as bar:
        try:
            for result in pool.run(batches):
                batch = result()
                batches.learn_from(batch)
                writer.add(batch)
                bar.update(len(batch.instances))
        except WorkerDied as error:
            raise WorkerDied(f"{error}. Finished rows are kept in {folder.path}: run again to resume") from error
        finally:
            writer.flush()  # After an error or Ctrl-C too: the rows in hand are good.


class _Batches:
    """Runs of instances that take a fraction of a second: long enough to hide the cost of sending them.

    None crosses a multiple of the shard size, and they shrink towards the end, so that the workers finish together.
    """

    def __init__(self, missing: list[range], shard_size: int, workers: Callable[[], int]) -> None:
        self._missing, self._shard_size, self._workers, self._size = missing, shard_size, workers, 1

    def __iter__(self) -> Iterator[range]:
        left = sum(map(len, self._missing))
        for run in self._missing:
            while run:
                share = 1 + left // (2 * max(1, self._workers()))
                batch = run[: min(self._size, share, self._shard_size - run.start % self._shard_size)]
                run, left = run[len(batch) :], left - len(batch)
                yield batch

    def learn_from(self, batch: Batch) -> None:
        growth = min(8.0, _BATCH_SECONDS / max(batch.seconds, 1e-9), _BATCH_BYTES / batch.nbytes)
        size = max(1, int(growth * len(batch.instances)))
        self._size = size if growth < 1 else max(size, self._size)


class _ShardWriter:
    """Holds batches, which come in order, until they make a shard."""

    def __init__(self, folder: Folder, shard_size: int) -> None:
        self._folder, self._shard_size = folder, shard_size
        self._held: list[Batch] = []
        self._bytes, self._since = 0, time.monotonic()

    def add(self, batch: Batch) -> None:
        if self._held and self._held[-1].instances.stop != batch.instances.start:
            self.flush()
        self._held.append(batch)
        self._bytes += batch.nbytes
        full = batch.instances.stop % self._shard_size == 0 or self._bytes >= _SHARD_BYTES
        if full or time.monotonic() - self._since >= _SHARD_SECONDS:
            self.flush()

    def flush(self) -> None:
        held, self._held, self._bytes, self._since = self._held, [], 0, time.monotonic()
        if held:
            statuses = Counter(status for batch in held for status in batch.columns["status"])
            instances = range(held[0].instances.start, held[-1].instances.stop)
            self._folder.add(instances, parquet.encode(held, self._folder.columns), dict(sorted(statuses.items())))
            _ensure_card(self._folder)


def _ensure_card(folder: Folder) -> None:
    """The card is written once, so that what the user adds to it stays."""
    if not (folder.path / CARD).exists():
        folder.write(CARD, card(folder))
