"""Cliques of the conflict graph around the links that the relaxation uses."""

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.solvers.max_links.exact.rows import IN_USE, Rows

CLIQUE_MARGIN = 0.02  # A clique broken by less is not worth a row.


@kernel
def grow_cliques(affectance_t: np.ndarray, x: np.ndarray, order: np.ndarray) -> tuple[Rows, np.ndarray, float]:
    """Maximal cliques grown greedily along `order`, which runs down `x`; which one holds each used link; the work.

    Each clique lists the links in use first.
    """
    size, found, work = len(x), 0, 0.0
    start, member = np.zeros(size + 1, np.int64), np.empty(size * size, np.int64)
    clique_of, pool = np.full(size, -1), np.zeros(size, np.int64)
    for seed in order:
        if x[seed] <= IN_USE:
            break
        if clique_of[seed] >= 0:
            continue
        end, link, left, total = start[found], seed, size, 0.0
        remaining = order
        while True:
            member[end], total, work = link, total + x[link], work + left
            end, before, left = end + 1, left, 0
            for other in remaining[:before]:
                pool[left] = other
                left += int(affectance_t[link, other] > 1)
            if not left:
                break
            link, remaining = int(pool[0]), pool
        clique_of[seed] = found
        if total > 1 + CLIQUE_MARGIN:  # Its other members would only find it again.
            for link in member[start[found] : end]:
                clique_of[link] = found
        found += 1
        start[found] = end
    end = start[found]
    rows = Rows(start[: found + 1], member[:end], np.full(end, 1.0), np.full(found, 1.0), np.full(found, 0))
    return rows, clique_of, 1e-9 * work
