"""Checking and repairing any proposed schedule against the exact constraints."""

import math
from typing import Any

import numpy as np

from d2dopt import checks
from d2dopt.formulations.max_links import MaxLinks, Terms, sorted_links
from d2dopt.formulations.schedule import Schedule
from d2dopt.solvers.max_links.accept import accept_after_required, accept_in_order, all_fit
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Infeasibility, Proposal, Verified

_NAMED_LINKS = 5
_ROUNDING = 1e-8


def verify_schedule(problem: MaxLinks, proposal: Proposal, options: Options) -> Verified:
    active, repairs = decode_terms(problem, proposal.answer, "the method's answer")
    objective, bound = math.fsum(active.weight.tolist()), proposal.bound
    if not len(active.links) and not proposal.stopped and not len(problem.terms.links):
        bound = 0.0
    if bound is not None:
        if math.isclose(bound, objective, rel_tol=_ROUNDING):
            bound = objective
        elif bound < objective:  # It is wrong, as a verified schedule beats it.
            bound = None
    return Verified(Schedule(problem, sorted_links(active.links)), objective, bound, repairs)


def decode(problem: MaxLinks, answer: Any, source: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """As `decode_terms`, with the schedule as sorted positions among the candidates."""
    active, repairs = decode_terms(problem, answer, source)
    return np.sort(problem.locate(active.links)), repairs


def decode_terms(problem: MaxLinks, answer: Any, source: str) -> tuple[Terms, tuple[str, ...]]:
    """A feasible schedule and its repairs, from (sender, receiver) rows, a mask or scores. `source` names it."""
    answer = answer.links if isinstance(answer, Schedule) else answer
    values = checks.floats(source, answer)
    if not values.size or (values.ndim == 2 and values.shape[1] == 2 and not _is_boolean(answer)):
        return _prune(problem, checks.device_pairs(source, values, problem.network.devices))
    links = _one_each(problem, values, source)
    values = checks.require("scores", values.ravel(), ~np.isnan(values.ravel()), "numbers")
    if checks.as_array(answer).dtype.kind in "biu" and ((values == 0) | (values == 1)).all():
        return _prune(problem, links[values == 1])
    if len(links) > len(problem.terms.links):
        values = values[problem.locate(links) >= 0]
    order = np.argsort(-values, kind="stable")[: np.count_nonzero(values > -np.inf)]
    return problem.terms.take(accept_after_required(problem, order)), ()


def _is_boolean(answer: Any) -> bool:
    return bool(checks.as_array(answer).dtype == bool)


def _one_each(problem: MaxLinks, values: np.ndarray, source: str) -> np.ndarray:
    """The links that `values` speak of: the candidates, or all the given links."""
    candidates, given = problem.terms.links, problem.network.links
    for links in (candidates, given):
        if links is not None and values.shape in ((len(links),), (len(links), 1), (1, len(links))):
            return links
    each = f"candidate ({len(candidates)})" + ("" if given is None else f" or per given link ({len(given)})")
    raise ValueError(
        f"{source} must be one score per {each}, a mask of that length, or rows of (sender, receiver), "
        f"got shape {values.shape}"
    )


def find_infeasibility(problem: MaxLinks) -> Infeasibility | None:
    """Why even the smallest schedule fails, if it does."""
    required = problem.required_links
    if not problem.cellular_users_work.all():
        user = problem.network.cellular.user_name(int(problem.cellular_users_work.argmin()))
        return Infeasibility(f"cellular user {user} misses its threshold with every link off", required[:0])
    if not len(required):
        return None
    problem = problem.covering(required)
    positions = problem.locate(required)
    if (failing := required[positions < 0]).size:
        weak = failing[problem.terms_of(failing).budget <= 0]
        cause, links = ("too weak alone", weak) if len(weak) else ("too loud for a cellular user", failing)
        return Infeasibility(f"required links are {cause}: {_listed(problem, links)}", links)
    if all_fit(problem, positions):
        return None
    clash = problem.terms.links[smallest_clash(problem, positions)]
    return Infeasibility(f"required links cannot be on together: {_listed(problem, clash)}", clash)


def smallest_clash(problem: MaxLinks, positions: np.ndarray) -> np.ndarray:
    """Links that cannot all be on, though any one fewer can."""
    clash = positions[:0]
    while all_fit(problem, clash):
        # The first link refused after the clash so far belongs to it, and the links after it are not needed.
        order = np.concatenate([clash, positions])
        refused = np.isin(order, accept_in_order(problem, order)).argmin() - len(clash)
        clash, positions = np.append(clash, positions[refused]), positions[:refused]
    return np.sort(clash)


def _prune(problem: MaxLinks, rows: np.ndarray) -> tuple[Terms, tuple[str, ...]]:
    problem = problem.covering(rows)
    positions = problem.locate(rows)
    order = np.array([position for position in dict.fromkeys(positions.tolist()) if position >= 0], dtype=np.int64)
    chosen = accept_after_required(problem, order)
    if len(chosen) == len(rows) and not len(problem.required_links):
        return problem.terms.take(chosen), ()
    links = problem.terms.links
    changes = {
        "dropped links that are not candidates": rows[positions < 0],
        "dropped repeats": links[np.flatnonzero(np.bincount(positions[positions >= 0]) > 1)],
        "dropped links that did not fit": links[np.setdiff1d(order, chosen)],
        "added required links": links[np.setdiff1d(chosen, order)],
    }
    return problem.terms.take(chosen), tuple(
        f"{what}: {_listed(problem, which)}" for what, which in changes.items() if len(which)
    )


def _listed(problem: MaxLinks, links: np.ndarray) -> str:
    named = ", ".join(problem.network.link_name(link) for link in links[:_NAMED_LINKS])
    return named if len(links) <= _NAMED_LINKS else f"{named} and {len(links) - _NAMED_LINKS} more"
