"""Grouping the free links of a node into small clusters, and finding the best subset of each."""

import numpy as np

from d2dopt.compiled import inner_kernel
from d2dopt.solvers.sum_rate.capacity import capacity


@inner_kernel
def form_clusters(
    loss: np.ndarray,
    gain: np.ndarray,
    on: int,
    largest: int,
    tie: np.ndarray,
    root: np.ndarray,
    sizes: np.ndarray,
    trail: np.ndarray,
    cluster: np.ndarray,
) -> None:
    """Label each free link with a link of its cluster, by average linkage. Links without gain stay alone.

    It follows a trail of nearest neighbours until two clusters prefer each other, which takes quadratic time.
    """
    size, length = len(gain), 0
    for j in range(on, size):
        cluster[j], sizes[j], root[j] = j, 1, np.sqrt(gain[j])
        for k in range(on, j):
            tie[j, k] = tie[k, j] = (loss[j, k] + loss[k, j]) * root[j] * root[k]
        tie[j, j] = 0.0
    for first in range(on, size):
        while length or sizes[first] < largest:
            if not length:
                trail[0], length = first, 1
            last = trail[length - 1]
            previous = trail[length - 2] if length > 1 else last
            nearest, closest, space = previous, tie[last, previous], largest - sizes[last]
            for k in range(on, size):
                if (tie[last, k] if sizes[k] <= space else 0.0) > closest:
                    nearest, closest = k, tie[last, k]
            if nearest == last:
                sizes[last], length = largest, 0
            elif nearest != previous:
                trail[length], length = nearest, length + 1
            else:
                kept, gone, both = min(last, previous), max(last, previous), sizes[last] + sizes[previous]
                share = sizes[gone] / both
                for k in range(on, size):
                    tie[kept, k] = tie[k, kept] = (1 - share) * tie[kept, k] + share * tie[gone, k]
                    cluster[k] = kept if cluster[k] == gone else cluster[k]
                tie[kept, kept], sizes[kept], sizes[gone], length = 0.0, both, largest, length - 2


@inner_kernel
def solve_cluster(
    members: np.ndarray,
    strength: np.ndarray,
    worth: np.ndarray,
    charge: np.ndarray,
    cross: np.ndarray,
    scratch: np.ndarray,
    chosen: np.ndarray,
) -> tuple[float, int]:
    """The most that a subset of `members` earns after its charges, and the subsets tried. Marks it in `chosen`."""
    count, width = len(members), scratch.shape[2]
    inner, heard, net = scratch[0], scratch[1], scratch[2]  # The last two have a row for each size of subset.
    own, weight, cost = inner[width], inner[width + 1], inner[width + 2]
    reach = inner[width + 3]  # By size of subset: its value, and all that the links not yet tried could add.
    for a in range(width):
        j = members[min(a, count - 1)]
        own[a], weight[a], cost[a], heard[0, a] = strength[j], worth[j] * (a < count), charge[j], 1.0
        for b in range(width):
            inner[a, b] = cross[j, members[min(b, count - 1)]]
    reach[0] = 0.0
    for a in range(width):
        net[0, a] = weight[a] * capacity(own[a], 1.0) - cost[a]
        reach[0] += max(net[0, a], 0.0)

    best, best_set, subset, depth, visited, a = 0.0, 0, 0, 0, 0, 0
    while True:
        if a == count or reach[depth] <= best:
            if not depth:
                break
            while not subset >> (a - 1) & 1:
                a -= 1
            subset, depth = subset ^ 1 << (a - 1), depth - 1
            continue
        if net[depth, a] > 0:
            reach[depth] -= net[depth, a]
            grown, visited = subset | 1 << a, visited + 1
            value, more = _add(own, weight, cost, heard[depth], inner[a], grown, heard[depth + 1], net[depth + 1])
            if value > best:
                best, best_set = value, grown
            if value + more > best and more > 0:
                subset, depth = grown, depth + 1
                reach[depth] = value + more
        a += 1
    for a in range(count):
        chosen[members[a]] = best_set >> a & 1
    return best, visited


@inner_kernel
def _add(
    own: np.ndarray,
    weight: np.ndarray,
    cost: np.ndarray,
    heard: np.ndarray,
    added: np.ndarray,
    subset: int,
    new_heard: np.ndarray,
    net: np.ndarray,
) -> tuple[float, float]:
    """The value of `subset` once its last link has joined it, and the most that later links could add."""
    value, more = 0.0, 0.0
    for b in range(len(own)):
        new_heard[b] = noise = heard[b] + added[b]
        net[b] = earned = weight[b] * capacity(own[b], noise) - cost[b]
        value += earned if subset >> b & 1 else 0.0
        more += earned if (subset >> b == 0) & (earned > 0) else 0.0
    return value, more
