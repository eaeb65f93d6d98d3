"""Splitting a network into small groups of links that interfere strongly with each other."""

import numpy as np
from scipy.sparse import csr_array

from d2dopt.compiled import kernel
from d2dopt.solvers.options import Budget
from d2dopt.solvers.sum_rate.table import Table

_NEIGHBOURS = 12
_ENTRIES_PER_SLICE = 500_000


def coupling(table: Table, budget: Budget) -> csr_array | None:
    """How strongly each link and its loudest interferers disturb each other. None if the budget ends first."""
    count = len(table.signal)
    kept, rows = min(_NEIGHBOURS, count), max(1, _ENTRIES_PER_SLICE // count)
    senders = np.empty((count, kept), np.int64)
    for first in range(0, count, rows):
        if budget.exhausted:
            return None
        block = table.cross[first : first + rows]
        senders[first : first + rows] = np.argpartition(block, -kept, axis=1)[:, -kept:]
        budget.spend(4e-9 * block.size)
    receivers, senders = np.repeat(np.arange(count), kept), senders.ravel()
    ratio = table.cross[receivers, senders]
    # Interference counts in bits, and counts twice once it rivals the signal.
    strength = np.log1p(ratio) + np.log1p(ratio * table.signal[receivers] / (1 + table.signal[receivers]) ** 1.5)
    strength *= np.minimum(table.weight[receivers], table.weight[senders])
    graph = csr_array((strength, (receivers, senders)), shape=(count, count))
    return graph + graph.T


def groups(graph: csr_array, seeds: np.ndarray, size: int) -> list[np.ndarray]:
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
