"""Checking and repairing any proposed schedule against the exact constraints."""

import math
from typing import Any

import numpy as np

from d2dopt import checks
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.formulations.schedule import Schedule
from d2dopt.solvers.max_links.accept import accept_in_order
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Infeasibility, Proposal, Verified

_NAMED_LINKS = 5
_ROUNDING = 1e-8


def verify_schedule(problem: MaxLinks, proposal: Proposal, options: Options) -> Verified:
    chosen, repairs = decode(problem, proposal.answer, "the method's answer")
    objective = math.fsum(problem.terms.weight[chosen].tolist())
    bound = proposal.bound if len(problem.terms.links) else 0.0
    if bound is not None:
        if math.isclose(bound, objective, rel_tol=_ROUNDING):
            bound = objective
        elif bound < objective:  # It is wrong, as a verified schedule beats it.
            bound = None
    return Verified(Schedule(problem, problem.terms.links[chosen]), objective, bound, repairs)


def decode(problem: MaxLinks, answer: Any, source: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """A feasible schedule, as sorted positions among the candidates, from scores or from rows; and its repairs."""
    values = checks.floats(source, answer.links if isinstance(answer, Schedule) else answer)
    if values.ndim != 1 or not values.size:
        return _prune(problem, checks.device_pairs(source, values, problem.network.devices))
    if len(values) != len(problem.terms.links):
        raise ValueError(
            f"{source} must be one score per candidate ({len(problem.terms.links)}) or rows of (sender, receiver), "
            f"got shape {values.shape}"
        )
    checks.require("scores", values, ~np.isnan(values), "numbers")
    return accept_after_required(problem, np.argsort(-values, kind="stable")), ()


def accept_after_required(problem: MaxLinks, order: np.ndarray) -> np.ndarray:
    """The required links, and those of `order` that then fit, sorted."""
    if len(problem.required_links):
        required = problem.locate(problem.required_links)
        order = np.concatenate([required, order[~np.isin(order, required)]])
    return np.sort(accept_in_order(problem, order))


def find_infeasibility(problem: MaxLinks) -> Infeasibility | None:
    """Why even the smallest schedule fails, if it does."""
    required = problem.required_links
    if not problem.cellular_users_work.all():
        user = problem.network.cell.user_name(int(problem.cellular_users_work.argmin()))
        return Infeasibility(f"cellular user {user} misses its threshold with every link off", required[:0])
    if not len(required):
        return None
    positions = problem.locate(required)
    if (failing := required[positions < 0]).size:
        weak = failing[problem.terms_of(failing).budget <= 0]
        cause, links = ("too weak alone", weak) if len(weak) else ("too loud for a cellular user", failing)
        return Infeasibility(f"required links are {cause}: {_listed(problem, links)}", links)
    if all_fit(problem, positions):
        return None
    clash = problem.terms.links[smallest_clash(problem, positions)]
    return Infeasibility(f"required links cannot be on together: {_listed(problem, clash)}", clash)


def all_fit(problem: MaxLinks, positions: np.ndarray) -> bool:
    return len(accept_in_order(problem, positions)) == len(positions)


def smallest_clash(problem: MaxLinks, positions: np.ndarray) -> np.ndarray:
    """Links that cannot all be on, though any one fewer can."""
    clash = positions[:0]
    while all_fit(problem, clash):
        # The first link refused after the clash so far belongs to it, and the links after it are not needed.
        order = np.concatenate([clash, positions])
        refused = np.isin(order, accept_in_order(problem, order)).argmin() - len(clash)
        clash, positions = np.append(clash, positions[refused]), positions[:refused]
    return np.sort(clash)


def _prune(problem: MaxLinks, rows: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    positions = problem.locate(rows)
    order = np.array([position for position in dict.fromkeys(positions.tolist()) if position >= 0], dtype=np.int64)
    chosen = accept_after_required(problem, order)
    if len(chosen) == len(rows) and not len(problem.required_links):
        return chosen, ()
    links = problem.terms.links
    changes = {
        "dropped links that are not candidates": rows[positions < 0],
        "dropped repeats": links[np.flatnonzero(np.bincount(positions[positions >= 0]) > 1)],
        "dropped links that did not fit": links[np.setdiff1d(order, chosen)],
        "added required links": links[np.setdiff1d(chosen, order)],
    }
    return chosen, tuple(f"{what}: {_listed(problem, which)}" for what, which in changes.items() if len(which))


def _listed(problem: MaxLinks, links: np.ndarray) -> str:
    named = ", ".join(problem.network.link_name(link) for link in links[:_NAMED_LINKS])
    return named if len(links) <= _NAMED_LINKS else f"{named} and {len(links) - _NAMED_LINKS} more"
