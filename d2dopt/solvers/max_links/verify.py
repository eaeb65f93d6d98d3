"""Checking and repairing any proposed schedule against the exact constraints."""

import math

from d2dopt.formulations.links import sorted_links
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.formulations.schedule import Schedule, from_radios
from d2dopt.solvers.max_links.decode import decode_terms
from d2dopt.solvers.max_links.power.verify import with_powers
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal, Verified

_ROUNDING = 1e-8


def verify_schedule(problem: MaxLinks, proposal: Proposal, options: Options) -> Verified:
    if problem.network.spectrum:
        from d2dopt.solvers.max_links.channels.answers import on_radios

        pinned, answer, repairs = on_radios(problem, proposal.answer, "the method's answer")
        found = verify_schedule(pinned, proposal._replace(answer=answer), options)
        return found._replace(solution=from_radios(problem, found.solution), repairs=repairs + found.repairs)
    active, repairs = decode_terms(problem, proposal.answer, "the method's answer")
    objective, bound = math.fsum(active.weight.tolist()), proposal.bound
    if not len(active.links) and not proposal.stopped and not len(problem.terms.links):
        bound = 0.0
    if bound is not None and math.isclose(bound, objective, rel_tol=_ROUNDING):
        bound = objective
    if problem.power_control:
        schedule, more = with_powers(problem, active, proposal.answer, "the method's answer")
        return Verified(schedule, objective, bound, repairs + more)
    return Verified(Schedule(problem, sorted_links(active.links)), objective, bound, repairs)
