"""The one entry to every method, and the one place where a status is decided."""

import inspect
import time
from collections.abc import Callable
from typing import Any

from d2dopt import checks, interrupts
from d2dopt.solvers.methods import FAMILIES, Family
from d2dopt.solvers.options import Budget, Options
from d2dopt.solvers.result import Proposal, Result, Status, relative_gap

Method = str | Callable[[Any], Any]


@interrupts.guarded()
def solve(
    problem: Any,
    method: Method = "auto",
    *,
    time_limit: float | None = None,
    work_limit: float | None = None,
    start: Any = None,
    tol: float | None = None,
    seed: int = 0,
    threads: int = 1,
    **method_options: Any,
) -> Result[Any]:
    """Solve a `MaxLinks` or `MinAge` problem, and verify the answer against the exact formulation.

    `method` is a name or a function of the problem. For `MaxLinks` a function returns one score per candidate, which
    are accepted in score order while they fit, or (sender, receiver) rows, which are only pruned. For `MinAge` it
    returns access probabilities.

    time_limit: seconds, 60 by default. The best answer so far is returned, with the bound so far.
    work_limit: a repeatable limit, in units of roughly a second. Given alone, it replaces the default time limit.
    start: an answer to begin from: an earlier solution, or what a function would return, or such a function.
    tol: the relative gap that counts as optimal: 1e-6 for `MaxLinks` and 1e-10 for `MinAge` by default.
    seed: fixes the method's random choices.
    threads: how many cores the method may use.
    """
    began = time.perf_counter()
    family = _family_of(problem)
    name, propose = _resolve(family, method, method_options)
    options = Options(
        Budget.starting_now(time_limit, work_limit),
        start,
        family.tol if tol is None else checks.number("tol", tol, at_least=0),
        checks.seed(seed),
        checks.whole("threads", threads, at_least=1, at_most=256),
    )
    if family.find_infeasibility and (why := family.find_infeasibility(problem)):
        return Result(Status.INFEASIBLE, None, None, name, time.perf_counter() - began, None, infeasibility=why)
    if callable(start):
        options = options._replace(start=_as_method(start)(problem, options._replace(start=None)).answer)

    proposal = propose(problem, options, **method_options)
    solution, objective, bound, repairs = family.verify(problem, proposal, options)
    gap = relative_gap(objective, bound)
    if gap is not None and gap <= options.tol:
        status = Status.OPTIMAL
    else:
        status = Status.TIME_LIMIT if proposal.stopped else Status.FEASIBLE
    return Result(status, objective, bound, name, time.perf_counter() - began, solution, proposal.answer, repairs)


def _family_of(problem: object) -> Family:
    for kind, family in FAMILIES.items():
        if isinstance(problem, kind):
            return family
    kinds = " or ".join(kind.__name__ for kind in FAMILIES)
    raise TypeError(f"problem must be a {kinds}, got {type(problem).__name__}")


def _resolve(family: Family, method: Method, method_options: dict[str, Any]) -> tuple[str, Callable[..., Proposal]]:
    propose: Callable[..., Proposal]
    if callable(method):
        name, propose = getattr(method, "__name__", type(method).__name__), _as_method(method)
    elif not isinstance(method, str):
        raise TypeError(f"method must be a name or a function of the problem, got {method!r}")
    elif method in family.methods:
        name, propose = method, family.methods[method]
    else:
        raise ValueError(f"method must be one of {', '.join(family.methods)} or a function, got {method!r}")
    own_options = propose.__kwdefaults__ or {}
    for option in method_options:
        if option not in own_options:
            known = ", ".join([*inspect.unwrap(solve).__kwdefaults__, *own_options])
            raise TypeError(f"method {name!r} has no option {option!r}; its options are {known}")
    return name, propose


def _as_method(function: Callable[[Any], Any]) -> Callable[..., Proposal]:
    """A model's `propose` sees the options, and so can keep to the limits. A plain function sees the problem alone."""
    return getattr(function, "propose", None) or (lambda problem, _: Proposal(function(problem)))
