"""Any problems by any methods, to one tidy table."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sized
from concurrent.futures import Executor
from dataclasses import replace
from itertools import tee
from typing import Any, NamedTuple

import pandas as pd

from d2dopt import checks
from d2dopt.comparison.trial import ERROR, NATIVE_SECONDS, Entry, Trials, failure, overrun
from d2dopt.datasets.columns import MAX_LINKS
from d2dopt.datasets.rows import PROBLEMS, Label
from d2dopt.parallel import WorkerDied, progress_bar, start_workers
from d2dopt.solvers.methods import FAMILIES

_NUMBERS = ["objective", "bound", "gap", "best", "ratio", "runtime"]
_COLUMNS = ["problem", "kind", "method", "status", *_NUMBERS, "repairs", "repair_notes", "error"]


class _Case(NamedTuple):
    name: Any
    kind: str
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

    `problems` is any iterable of problems, a mapping from names to problems, or a dataset, whose labels then count
    towards the best. `methods` is a list of methods or a mapping from names to them. A method is what `solve` takes,
    or a pair of that and its own options, as in ``("milp", {"time_limit": 5})``. The other options go to every method.

    `ratio` is `objective` over `best`, the best objective for that problem: at most 1 for `MaxLinks` and at least 1 for
    `MinAge`. `runtime` is in seconds; a run that compiled or imported something is repeated, as is a function's first
    call. A method that raises or crashes gets the status ``"error"``, and a function that passes the time limit gets
    ``"timeout"``. `error` then says why.

    workers: how many processes to use: by default one, which disturbs the times least. With 0, this process.
    executor, scheduler, progress: as for `datasets.generate`.
    """
    options = {"time_limit": time_limit, "work_limit": work_limit, "tol": tol, "seed": seed, "threads": threads}
    entries = _entries(methods, options)
    if isinstance(problems, tuple(FAMILIES)):
        problems = [problems]
    if not isinstance(problems, Iterable) or isinstance(problems, str):
        raise TypeError(f"problems must be an iterable of problems or a dataset, got {type(problems).__name__}")
    total = len(problems) * len(entries) if isinstance(problems, Sized) else None
    if workers is None and executor is None and scheduler is None:
        workers = 1

    # A list is checked whole before any work. A stream is read as the work goes on, so it may be larger than memory.
    cases = list(_cases(problems)) if isinstance(problems, (list, tuple, Mapping)) else _cases(problems)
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
            rows.append({"problem": case.name, "kind": case.kind, "method": name, "best": case.known, **row})
            bar.update()
    if not rows:
        raise ValueError("problems must hold at least one problem")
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
            name = method if isinstance(method, str) else getattr(method, "__name__", type(method).__name__)
        if name in entries:
            raise ValueError(f"two methods are named {name!r}: pass a dict from names to methods")
        entries[name] = _checked(Entry(method, options | dict(own)), options)
    if not entries:
        raise ValueError("methods must hold at least one method")
    return entries


def _checked(entry: Entry, shared: dict[str, Any]) -> Entry:
    """Mistakes that would fail on every problem are raised at once. They are not the method's failures."""
    method, options = entry
    known = {*shared, "start"}
    if isinstance(method, str):
        tables = [family.methods for family in FAMILIES.values()]
        if not (found := [table[method] for table in tables if method in table]):
            names = ", ".join(dict.fromkeys(name for table in tables for name in table))
            raise ValueError(f"method must be one of {names} or a function, got {method!r}")
        known.update(*(function.__kwdefaults__ or () for function in found))
    elif not callable(method):
        raise TypeError(f"method must be a name or a function of the problem, got {method!r}")
    if unknown := options.keys() - known:
        raise TypeError(f"method {method!r} has no option {min(unknown)!r}; its options are {', '.join(sorted(known))}")
    for name in ("time_limit", "work_limit", "tol"):
        if options[name] not in (None, math.inf):
            checks.number(name, options[name], at_least=0)
    checks.whole("seed", options["seed"])
    checks.whole("threads", options["threads"], at_least=1)
    return entry


def _cases(problems: Iterable[Any]) -> Iterator[_Case]:
    for name, problem in problems.items() if isinstance(problems, Mapping) else enumerate(problems):
        known = None
        if isinstance(problem, tuple) and len(problem) == 2 and isinstance(label := problem[1], Label):
            name, problem, known = label.instance, problem[0], label.objective
        kind = next((kind for kind, type_ in PROBLEMS.items() if isinstance(problem, type_)), None)
        if kind is None:
            raise TypeError(f"problem {name!r} must be a MaxLinks or a MinAge, got {type(problem).__name__}")
        yield _Case(name, kind, problem, known)


def _after_death(entry: Entry, error: WorkerDied) -> dict[str, Any]:
    if error.seconds is not None and error.seconds > entry.allowed_seconds + NATIVE_SECONDS:
        return overrun(entry, error.seconds)
    return failure(ERROR, str(error), None)


def _table(rows: list[dict[str, Any]], methods: int) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_NUMBERS, float))
    sign = (table["kind"] == MAX_LINKS) * 2 - 1
    merit = table[["objective", "best"]].mul(sign, axis=0).max(axis=1)
    table["best"] = merit.groupby(table.index // methods).transform("max") * sign
    table["ratio"] = (table["objective"] / table["best"]).mask(table["objective"] == table["best"], 1.0)
    return table
