"""Any problems by any methods, to one tidy table."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from concurrent.futures import Executor
from dataclasses import is_dataclass, replace
from itertools import chain, islice, tee
from typing import Any, NamedTuple

import pandas as pd

from d2dopt.catalogue.entries import ProblemKind
from d2dopt.catalogue.problems import PROBLEMS, kind_of
from d2dopt.comparison.trial import ERROR, NATIVE_SECONDS, Entry, Trials, failure, overrun
from d2dopt.datasets.rows import Label
from d2dopt.parallel import WorkerDied, progress_bar, start_workers
from d2dopt.solvers.solve import method_name, prepare

_NUMBERS = ["objective", "bound", "gap", "best", "ratio", "runtime"]
_COLUMNS = ["problem", "kind", "method", "status", *_NUMBERS, "repairs", "repair_notes", "error"]


class _Case(NamedTuple):
    name: Any
    kind: ProblemKind
    problem: Any
    known: float | None  # The objective of a dataset's label.


def compare(
    problems: Any,
    methods: Any,
    *,
    time_limit: float | None = None,
    work_limit: float | None = None,
    tol: float | None = None,
    seed: int = 0,
    threads: int = 1,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: Any = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Solve every problem by every method, and return a row for each pair.

    Every answer goes through `solve`, so your own function is verified, repaired and scored as the built-in methods
    are. Each run gets a fresh copy of its problem. A run that compiled or imported something is repeated, as is a
    function's first call, and only the repeat is timed.

    Parameters
    ----------
    problems : problem, iterable, mapping or Dataset
        Any problems, a mapping from names to problems, or a dataset, whose labels then count towards the best.
    methods : list or mapping
        Methods, or a mapping from names to methods. A method is what `solve` takes, or a pair of that and its own
        options, as in ``("milp", {"time_limit": 5})``.
    time_limit, work_limit, tol, seed, threads : optional
        As for `solve`. They go to every method. A function is stopped 10% and 0.1 s past the time limit.
    workers : int, optional
        How many processes to use: by default one, which disturbs the times least. With 0, this process.
    executor, scheduler, progress : optional
        As for `datasets.generate`.

    Returns
    -------
    pandas.DataFrame
        With the columns ``problem``, ``kind``, ``method``, ``status``, ``objective``, ``bound``, ``gap``, ``best``,
        ``ratio``, ``runtime`` in seconds, ``repairs``, ``repair_notes`` and ``error``. ``best`` is the best objective
        for that problem, and ``ratio`` is ``objective / best``: at most 1 where the problem is a maximisation, and at
        least 1 where it is a minimisation. A method that raises or crashes gets the status ``"error"``, and a function
        that is stopped gets ``"timeout"``. The column ``error`` then says why.

    Raises
    ------
    ValueError, TypeError
        At once, if a method or an option is one that no problem could take, or if something is not a problem.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> problems = [d2d.MaxLinks(d2d.random_cell(60, seed)) for seed in range(2)]
    >>> table = d2d.compare(problems, {"exact": "auto", "none": lambda problem: []}, workers=0)
    >>> table["ratio"].tolist()
    [1.0, 0.0, 1.0, 0.0]
    """
    options = {"time_limit": time_limit, "work_limit": work_limit, "tol": tol, "seed": seed, "threads": threads}
    entries = _entries(methods, options)
    if is_dataclass(problems) and not isinstance(problems, Iterable):
        problems = [problems]
    if not isinstance(problems, Iterable) or isinstance(problems, str):
        raise TypeError(f"problems must be an iterable of problems or a dataset, got {type(problems).__name__}")
    total = len(problems) * len(entries) if isinstance(problems, Sized) else None
    if workers is None and executor is None and scheduler is None:
        workers = 1

    # A list is checked whole before any work. A stream is read as the work goes on, so it may be larger than memory.
    rest = _cases(problems)
    if not (checked := list(islice(rest, None if isinstance(problems, (list, tuple, Mapping)) else 1))):
        raise ValueError("problems must hold at least one problem")
    for entry in entries.values():
        _require_usable(entry, {case.kind.name: case.kind for case in checked} | PROBLEMS)
    cases = chain(checked, rest)
    sent, awaited = tee((case, number, name) for case in cases for number, name in enumerate(entries))
    rows = []
    with (
        start_workers(Trials(list(entries.values())), workers, executor, scheduler) as pool,
        progress_bar(total, 0, "runs", progress) as bar,
    ):
        # Copies leave behind whatever large matrices the user's problems have cached.
        for result in pool.run((number, replace(case.problem)) for case, number, _ in sent):
            case, _, name = next(awaited)
            try:
                row = result()
            except WorkerDied as error:
                row = _after_death(entries[name], error)
            row |= {"problem": case.name, "kind": case.kind.name, "method": name, "best": case.known}
            rows.append(row | {"sign": 1 if case.kind.maximise else -1})
            bar.update()
    return _table(rows, len(entries))


def _entries(methods: Any, options: dict[str, Any]) -> dict[str, Entry]:
    if isinstance(methods, str) or callable(methods):
        methods = [methods]
    if not isinstance(methods, Iterable):
        raise TypeError(f"methods must be a list of methods or a mapping from names to them, got {methods!r}")
    entries: dict[str, Entry] = {}
    for name, given in methods.items() if isinstance(methods, Mapping) else ((None, one) for one in methods):
        method, own = given if isinstance(given, tuple) and len(given) == 2 else (given, {})
        if not isinstance(own, Mapping):
            raise TypeError(f"a method's options must be a dict, got {own!r}")
        if name is None:
            name = method_name(method)
        if name in entries:
            raise ValueError(f"two methods are named {name!r}: pass a dict from names to methods")
        entries[name] = Entry(method, options | dict(own))
    if not entries:
        raise ValueError("methods must hold at least one method")
    return entries


def _require_usable(entry: Entry, kinds: Mapping[str, ProblemKind]) -> None:
    """Mistakes that would fail on every problem are raised at once. They are not the method's failures."""
    errors = []
    for kind in sorted(kinds.values(), key=lambda kind: not any(entry.method == name for name in kind.methods)):
        try:
            prepare(kind, entry.method, **entry.options)
            return
        except (TypeError, ValueError) as error:
            errors.append(error)
    raise errors[0]


def _cases(problems: Iterable[Any]) -> Iterator[_Case]:
    for name, problem in problems.items() if isinstance(problems, Mapping) else enumerate(problems):
        known = None
        if isinstance(problem, tuple) and len(problem) == 2 and isinstance(label := problem[1], Label):
            name, problem, known = label.instance, problem[0], label.objective
        try:
            kind = kind_of(type(problem))
        except TypeError as error:
            raise TypeError(f"problem {name!r}{str(error).removeprefix('problem')}") from None
        yield _Case(name, kind, problem, known)


def _after_death(entry: Entry, error: WorkerDied) -> dict[str, Any]:
    if error.seconds is not None and error.seconds > entry.allowed_seconds + NATIVE_SECONDS:
        return overrun(entry, error.seconds)
    return failure(ERROR, str(error), None)


def _table(rows: list[dict[str, Any]], methods: int) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_NUMBERS, float))
    sign = pd.Series([row["sign"] for row in rows])
    merit = table[["objective", "best"]].mul(sign, axis=0).max(axis=1)
    table["best"] = merit.groupby(table.index // methods).transform("max") * sign
    table["ratio"] = (table["objective"] / table["best"]).mask(table["objective"] == table["best"], 1.0)
    return table
