"""Any problems by any methods, to one tidy table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from concurrent.futures import Executor
from dataclasses import is_dataclass, replace
from itertools import chain, islice, tee
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from d2dopt import checks
from d2dopt.catalogue.entries import ProblemKind
from d2dopt.catalogue.problems import PROBLEMS, kind_of
from d2dopt.comparison.parameters import FIRST_PARAMETER, on_network, parameters_of
from d2dopt.comparison.scoring import Scoring
from d2dopt.comparison.trial import ERROR, NATIVE_SECONDS, Entry, Trials, failure, overrun
from d2dopt.datasets.rows import Label
from d2dopt.parallel import WorkerDied, progress_bar, start_workers
from d2dopt.radio.network import Network
from d2dopt.solvers.solve import method_name, prepare

_NUMBERS = ["objective", "bound", "gap", "best", "ratio", "runtime"]
_COLUMNS = ["problem", "kind", "method", "status", *_NUMBERS, "repairs", "repair_notes", "error"]
_LATER_NUMBERS = ["best_bound", "bound_ratio", "delivered"]
_RESERVED = {*_COLUMNS, *_LATER_NUMBERS, "planned", "solution", FIRST_PARAMETER}

Observer = Callable[[Any], Any] | None


class _Case(NamedTuple):
    name: Any
    kind: ProblemKind
    problem: Any
    known: dict[str, float | None]  # The objective and the bound of a dataset's label.
    parameters: dict[str, Any]


def compare(
    problems: Any,
    methods: Any,
    *,
    observe: Observer = None,
    metrics: Mapping[str, Callable[[Any, Any], float]] | None = None,
    keep_solutions: bool = False,
    slots: int | None = None,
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
        options, as in ``("milp", {"time_limit": 5})``. For `MinAge` a function may also return a policy that sees the
        ages, as `max_weight` and `threshold_access` do, which is scored by simulation.
    observe : callable, optional
        ``observe(problem)`` returns what the methods see in its place: an estimate of the problem, or of its network,
        with the same devices and links. Each answer is made valid for the estimate, and is then scored unchanged on
        the true problem. It is called once for each problem. A method's own options may hold another ``observe``, or
        ``None`` to show it the truth.
    metrics : mapping from str to callable, optional
        Further columns. Each ``metric(problem, solution)`` gets the true problem and the solution that ``objective``
        is the value of, and returns a number. If it raises, its column is NaN and ``error`` says why.
    keep_solutions : bool
        Whether to return those solutions too, in a column ``solution``.
    slots : int, optional
        For `MinAge`: score every policy by a simulation of so many slots. By default fixed probabilities are scored by
        their formula, and only policies that see the ages are simulated, for 10,000 slots.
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

        ``best_bound`` is the tightest bound that a method or a label proved, and ``bound_ratio`` is ``objective`` over
        it. ``delivered`` is what the answer achieves with no repair, and ``hurt`` counts the cellular links that it
        then breaks. Where a run is observed or simulated, ``objective`` is the delivered value, ``planned`` is the one
        that `solve` reported, and nothing counts as proved. The metrics follow, and then, from ``devices`` on, the
        problems' parameters, such as ``links`` and ``sinr_db``.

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
    >>> shadowed = d2d.MaxLinks(d2d.random_pairs(20, seed=0).faded(shadowing_db=8, seed=0))
    >>> run = d2d.compare(shadowed, "auto", observe=lambda problem: problem.network.mean, workers=0).iloc[0]
    >>> print(run["planned"], run["objective"] < run["planned"])
    11.0 True
    """
    options = {"time_limit": time_limit, "work_limit": work_limit, "tol": tol, "seed": seed, "threads": threads}
    entries, observers = _entries(methods, options, observe)
    slots = None if slots is None else checks.whole("slots", slots, at_least=1)
    scoring = Scoring(checks.measures("metrics", metrics), bool(keep_solutions), slots, checks.seed(seed))
    if is_dataclass(problems) and not isinstance(problems, Iterable):
        problems = [problems]
    if not isinstance(problems, Iterable) or isinstance(problems, str):
        raise TypeError(f"problems must be an iterable of problems or a dataset, got {type(problems).__name__}")
    total = len(problems) * len(entries) if isinstance(problems, Sized) else None
    if workers is None and executor is None and scheduler is None:
        workers = 1

    # A list is checked whole before any work. A stream is read as the work goes on, so it may be larger than memory.
    rest = (_fit_for(scoring, observers, case) for case in _cases(problems))
    if not (checked := list(islice(rest, None if isinstance(problems, (list, tuple, Mapping)) else 1))):
        raise ValueError("problems must hold at least one problem")
    for entry in entries.values():
        _require_usable(entry, {case.kind.name: case.kind for case in checked} | PROBLEMS)
    sent, awaited = tee(run for case in chain(checked, rest) for run in _runs(case, observers))
    rows, parameters, numbers = [], [], {name: number for number, name in enumerate(entries)}
    with (
        start_workers(Trials(list(entries.values()), scoring), workers, executor, scheduler) as pool,
        progress_bar(total, 0, "runs", progress) as bar,
    ):
        # Copies leave behind whatever large matrices the user's problems have cached.
        for result in pool.run((numbers[name], replace(case.problem), seen) for case, name, seen in sent):
            case, name, _ = next(awaited)
            try:
                row = result()
            except WorkerDied as error:
                row = _after_death(entries[name], error)
            row |= {"problem": case.name, "kind": case.kind.name, "method": name, **case.known}
            rows.append(row | {"sign": 1 if case.kind.maximise else -1})
            parameters.append(case.parameters)
            bar.update()
    return _table(rows, len(entries), scoring, parameters)


def _entries(methods: Any, options: dict[str, Any], observe: Observer) -> tuple[dict[str, Entry], dict[str, Observer]]:
    if isinstance(methods, str) or callable(methods):
        methods = [methods]
    if not isinstance(methods, Iterable):
        raise TypeError(f"methods must be a list of methods or a mapping from names to them, got {methods!r}")
    entries, observers = {}, {}
    for name, given in methods.items() if isinstance(methods, Mapping) else ((None, one) for one in methods):
        method, own = given if isinstance(given, tuple) and len(given) == 2 else (given, {})
        if not isinstance(own, Mapping):
            raise TypeError(f"a method's options must be a dict, got {own!r}")
        if name is None:
            name = method_name(method)
        if name in entries:
            raise ValueError(f"two methods are named {name!r}: pass a dict from names to methods")
        own = dict(own)
        observers[name] = own.pop("observe", observe)
        if not (observers[name] is None or callable(observers[name])):
            raise TypeError(f"observe must be a function from a problem to its estimate, got {observers[name]!r}")
        entries[name] = Entry(method, options | own)
    if not entries:
        raise ValueError("methods must hold at least one method")
    return entries, observers


def _fit_for(scoring: Scoring, observers: Mapping[str, Observer], case: _Case) -> _Case:
    if taken := scoring.metrics.keys() & {*_RESERVED, *case.parameters}:
        raise ValueError(f"the table has a column {min(taken)!r} already: give the metric another name")
    if scoring.slots and not case.kind.simulate:
        raise ValueError(f"slots does not apply to {case.kind.name}, which is not scored by simulation")
    if not case.kind.deliver and any(observer is not None for observer in observers.values()):
        raise ValueError(f"observe does not apply to {case.kind.name}, whose ProblemKind has no `deliver`")
    return case


def _runs(case: _Case, observers: Mapping[str, Observer]) -> Iterator[tuple[_Case, str, Any]]:
    """Each method's name, with the estimate that it sees. Methods share one, since it may be drawn at random."""
    estimates: dict[int, Any] = {id(None): None}
    for name, observe in observers.items():
        if observe is not None and id(observe) not in estimates:
            estimates[id(observe)] = _estimate(case, observe(case.problem))
        yield case, name, estimates[id(observe)]


def _estimate(case: _Case, seen: Any) -> Any:
    if not isinstance(seen, (Network, type(case.problem))):
        raise TypeError(f"observe must return a {type(case.problem).__name__} or a Network, got {type(seen).__name__}")
    network, true = seen if isinstance(seen, Network) else seen.network, case.problem.network
    if network.devices != true.devices or not np.array_equal(np.asarray(network.links), np.asarray(true.links)):
        raise ValueError(f"observe must keep the devices and the links, but made {network} of {true}")
    return on_network(case.kind, case.problem, seen) if seen is network else replace(seen)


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
        known, label = {}, None
        if isinstance(problem, tuple) and len(problem) == 2 and isinstance(problem[1], Label):
            problem, label = problem
            name, known = label.instance, {"best": label.objective, "best_bound": label.bound}
        try:
            kind = kind_of(type(problem))
        except TypeError as error:
            raise TypeError(f"problem {name!r}{str(error).removeprefix('problem')}") from None
        yield _Case(name, kind, problem, known, parameters_of(kind, problem, label))


def _after_death(entry: Entry, error: WorkerDied) -> dict[str, Any]:
    if error.seconds is not None and error.seconds > entry.allowed_seconds + NATIVE_SECONDS:
        return overrun(entry, error.seconds)
    return failure(ERROR, str(error), None)


def _table(rows: list[dict[str, Any]], methods: int, scoring: Scoring, parameters: list[dict]) -> pd.DataFrame:
    table, last = pd.DataFrame(rows), [*scoring.metrics, *["solution"] * scoring.keep_solutions]
    sign, problem, first = table.pop("sign"), table.index // methods, [*_COLUMNS, *_LATER_NUMBERS]
    others = [name for name in table.columns if name not in (*first, *last)]
    table = table.reindex(columns=[*first, *others, *last])
    table = table.astype(dict.fromkeys([*_NUMBERS, *_LATER_NUMBERS, *others, *scoring.metrics], float))
    best = table[["objective", "best"]].mul(sign, axis=0).max(axis=1).groupby(problem).transform("max")
    bound = table[["bound", "best_bound"]].mul(sign, axis=0).min(axis=1).groupby(problem).transform("min")
    # A policy that sees the ages, or a schedule that hurts a cellular link, is not held by the problem's bounds.
    table["best"], table["best_bound"] = best * sign, bound.where(bound >= best - 1e-9 * best.abs()) * sign
    for ratio, against in ("ratio", table["best"]), ("bound_ratio", table["best_bound"]):
        table[ratio] = (table["objective"] / against).mask(table["objective"] == against, 1.0)
    return table.join(pd.DataFrame(parameters).drop(columns=table.columns, errors="ignore"))
