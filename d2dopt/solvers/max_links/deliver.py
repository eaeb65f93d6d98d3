"""What an answer delivers when all of it sends, with no repair."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.formulations.schedule import Schedule, from_radios
from d2dopt.solvers.delivery import Delivery, hurt, on_air, working
from d2dopt.solvers.max_links.channels.answers import sent_on_radios
from d2dopt.solvers.max_links.decode import decode_terms, read
from d2dopt.solvers.max_links.power.verify import split_powers


def deliver_links(problem: MaxLinks, answer: Any) -> Delivery:
    """The weight of the links that meet their thresholds. The margin is a precaution, so it is not asked of them."""
    if problem.network.spectrum:
        found = deliver_links(problem.spread, sent_on_radios(problem, [] if answer is None else answer))
        return Delivery(from_radios(problem, found[0]), *found[1:])
    schedule, alone = on_air(as_schedule(problem, answer))
    weight = problem.terms_of(schedule.links[alone & working(schedule, problem.max_outage)]).weight
    return Delivery(schedule, math.fsum(weight.tolist()), {"hurt": hurt(schedule, problem.max_outage)})


def as_schedule(problem: MaxLinks, answer: Any) -> Schedule:
    """The links that an answer turns on. Scores name none until they are decoded, and no answer means silence."""
    if isinstance(answer, Schedule):
        return replace(answer, problem=problem)
    answer = [] if answer is None else answer
    answer, shares = split_powers(answer, "the answer") if problem.power_control else (answer, None)
    if (rows := read(problem, answer, "the answer")).ndim == 1:
        rows = decode_terms(problem, answer, "the answer")[0].links
    shares = np.ones(len(rows)) if shares is None else shares.clip(0, 1)
    sent = np.flatnonzero(problem.allows(rows) & (shares > 0))
    sent = sent[np.unique(rows[sent], axis=0, return_index=True)[1]]
    return Schedule(problem, rows[sent], shares[sent])
