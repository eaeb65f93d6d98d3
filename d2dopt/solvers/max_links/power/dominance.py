"""Presolve under power control: dropping a link when a rival can take its place in every schedule.

Let the link send at ``x``, and the rival at ``scale * x`` with ``scale <= 1``. If the rival is then no louder at any
listener that can be on with the link, and needs no more than that power whatever the others send, the swap keeps all
other powers as they are. A rival is in conflict with the link, so it was not on already.
"""

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.formulations.max_links.power import Coupled


@kernel
def irreplaceable(links: Coupled, affectance_t: np.ndarray, weight: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """A mask of links that holds those `kept`, and an optimal schedule."""
    size = len(weight)
    keep, friends = np.ones(size, np.bool_), np.zeros(size, np.int64)
    for link in range(size):
        count = 0
        for other in range(size):
            friends[count] = other
            count += keep[other] and other != link and affectance_t[link, other] <= 1
        for rival in range(0 if kept[link] else size):
            able = keep[rival] and affectance_t[link, rival] > 1 and weight[rival] >= weight[link]
            if able and links.floor[rival] <= links.floor[link] and _replaces(links, rival, link, friends[:count]):
                keep[link] = False
                break
    return keep


@inner_kernel
def _replaces(links: Coupled, rival: int, link: int, friends: np.ndarray) -> bool:
    coupling, floor, scale = links.coupling, links.floor, 1.0
    for shares in links.cellular:
        if scale * shares[rival] > shares[link]:
            scale = shares[link] / shares[rival]
    for other in friends:
        if scale * coupling[other, rival] > coupling[other, link]:
            scale = coupling[other, link] / coupling[other, rival]
        if scale * floor[link] < floor[rival]:
            return False
    spare = scale * floor[link] - floor[rival]
    for other in friends:
        spare -= max(coupling[rival, other] - scale * coupling[link, other], 0.0)
    return bool(spare >= 0)
