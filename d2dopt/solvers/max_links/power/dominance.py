"""Presolve under power control: dropping a link when a rival can take its place in every schedule.

Let the link send at ``x``, and the rival at ``scale * x`` with ``scale <= 1``. If the rival is then no louder at any
listener that can be on with the link, and needs no more than that power whatever the others send, the swap keeps all
other powers as they are. A rival is in conflict with the link, so it was not on already.
"""

import numpy as np

from d2dopt import interrupts
from d2dopt.compiled import inner_kernel, kernel
from d2dopt.formulations.max_links.power import LENIENCE, Coupled, coupled
from d2dopt.formulations.max_links.problem import MaxLinks

_ONE_BLOCK, _BLOCK = 700, 200


def irreplaceable(problem: MaxLinks, positions: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A mask of the candidates at `positions` that keeps the required links and an optimal schedule among them.

    Rivals are sought within blocks that hold a few senders' links, so no square matrix of many links is needed.
    """
    terms, keep = problem.terms.take(positions), np.ones(len(positions), dtype=bool)
    required = np.zeros_like(keep)
    if len(problem.required_links):
        required = np.isin(positions, problem.locate(problem.required_links))
    if len(positions) <= _ONE_BLOCK:
        links = coupled(problem, terms)
        return _sweep(links, np.ascontiguousarray(links.coupling.T), weight, required)
    for block in np.array_split(np.argsort(terms.links[:, 0], kind="stable"), len(positions) // _BLOCK):
        interrupts.check()
        keep[block] = False
        own, others = terms.take(block), terms.take(np.concatenate([block, keep.nonzero()[0]]))
        links, causes = coupled(problem, others, victims=own), np.ascontiguousarray(problem.coupling(others, own).T)
        keep[block] = _sweep(links, causes, weight[block], required[block])
    if keep.sum() < len(keep) / 2:  # With fewer links left to guard against, more can go.
        keep[keep] = irreplaceable(problem, positions[keep], weight[keep])
    return keep


@kernel
def _sweep(links: Coupled, causes: np.ndarray, weight: np.ndarray, required: np.ndarray) -> np.ndarray:
    """Which of the first links to keep. `links.coupling` has their rows only, and `causes` their columns, as rows."""
    (block, size), floor = causes.shape, links.floor
    keep, friendly, friends = np.full(size, True), np.zeros(size, np.bool_), np.zeros(size, np.int64)
    for link in range(block):
        hears, caused, count = links.coupling[link], causes[link], 0
        for other in range(size):
            most = max(floor[link] + hears[other] * floor[other], floor[other] + caused[other] * floor[link])
            friendly[other] = most <= (1 + LENIENCE) * (1 - hears[other] * caused[other])
        for other in range(size):
            friends[count] = other
            count += keep[other] & friendly[other] & (other != link)
        for rival in range(0 if required[link] else block):
            able = keep[rival] and rival != link and not friendly[rival] and weight[rival] >= weight[link]
            if able and floor[rival] <= floor[link] and _replaces(links, causes, rival, link, friends[:count]):
                keep[link] = False
                break
    return keep[:block]


@inner_kernel
def _replaces(links: Coupled, causes: np.ndarray, rival: int, link: int, friends: np.ndarray) -> bool:
    hears, floor, scale = links.coupling, links.floor, 1.0
    for shares in links.cellular:
        if scale * shares[rival] > shares[link]:
            scale = shares[link] / shares[rival]
    for other in friends:
        if scale * causes[rival, other] > causes[link, other]:
            scale = causes[link, other] / causes[rival, other]
        if hears[rival, other] - scale * hears[link, other] > scale * floor[link] - floor[rival]:
            return False
    spare = scale * floor[link] - floor[rival]
    for other in friends:
        spare -= max(hears[rival, other] - scale * hears[link, other], 0.0)
    return bool(spare >= 0)
