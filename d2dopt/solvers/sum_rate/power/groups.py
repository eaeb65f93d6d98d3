"""Splitting a network into small groups of links that interfere strongly with each other."""

from typing import TYPE_CHECKING

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.solvers.options import Budget
from d2dopt.solvers.sum_rate.large_table import AnyTable, loudest

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NEIGHBOURS = 12


def coupling(table: AnyTable, budget: Budget) -> "csr_array | None":
    """How strongly each link and its loudest interferers disturb each other. None if the budget ends first."""
    from scipy.sparse import csr_array

    if (found := loudest(table, np.arange(count := len(table.signal)), _NEIGHBOURS, budget)) is None:
        return None
    senders, ratio = map(np.ravel, found)
    receivers = np.repeat(np.arange(count), len(senders) // count)
    strength = np.log1p(ratio) * np.minimum(table.weight[receivers], table.weight[senders])
    graph = csr_array((strength, (receivers, senders)), shape=(count, count))
    return graph + graph.T


def groups(graph: "csr_array", seeds: np.ndarray, size: int) -> list[np.ndarray]:
    """Disjoint groups of up to `size` links that cover the network, each grown from the next free link of `seeds`."""
    members, ends = np.empty((2, len(seeds)), np.int64)
    starts, neighbours = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
    made = _grow(starts, neighbours, graph.data, seeds.astype(np.int64), size, members, ends)
    return np.split(members, ends[: made - 1])


@kernel
def _grow(
    starts: np.ndarray,
    neighbours: np.ndarray,
    strength: np.ndarray,
    seeds: np.ndarray,
    size: int,
    members: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Keep adding the free link that is most strongly coupled to the group. Returns the number of groups."""
    pull, frontier = np.zeros(len(seeds)), np.empty(len(seeds), np.int64)  # A link that is taken has pull -1.
    placed = made = 0
    for seed in seeds:
        if pull[seed] < 0:
            continue
        link, known = seed, 0
        for _ in range(size):
            members[placed], pull[link] = link, -1.0
            placed += 1
            for entry in range(starts[link], starts[link + 1]):
                other = neighbours[entry]
                if pull[other] >= 0 and strength[entry] > 0:
                    frontier[known] = other
                    known += pull[other] == 0
                    pull[other] += strength[entry]
            for k in range(known):
                if pull[frontier[k]] > pull[link]:
                    link = frontier[k]
            if pull[link] < 0:
                break
        for k in range(known):
            pull[frontier[k]] = min(pull[frontier[k]], 0.0)
        ends[made] = placed
        made += 1
    return made
