"""Cuts on a listener's headroom that count the power which links add for each other's sake.

A set's load on a listener is at least the sum of its links' loads alone, plus what each pair adds to its two. The links
are split into cliques. For two cliques, what their pair adds is at least ``a[i] + b[j] - level`` if ``i`` and ``j`` are
on, and nothing is claimed if either clique is empty, as no ``a`` or ``b`` is over the level. These terms are linear.
"""

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.formulations.max_links.power import Coupled
from d2dopt.solvers.max_links.exact.rows import IN_USE, Rows

_LEAST_LOAD = 0.4  # Alone. A listener with less is seldom overloaded by what pairs add.
_FAINTEST = 2e-5


@kernel
def find_listener_cuts(links: Coupled, affectance_t: np.ndarray, x: np.ndarray, cliques: Rows) -> tuple[Rows, float]:
    """A row for each listener that `x` loads heavily; and the work. Not every row is broken."""
    size, groups, listeners = len(x), len(cliques.limit), len(links.cellular)
    # Disjoint cliques, each with its used links first.
    member, taken, mass = np.zeros(size, np.int64), np.zeros(size, np.bool_), np.zeros(groups)
    start, used_end = np.zeros(groups + 1, np.int64), np.zeros(groups, np.int64)
    for group in range(groups):
        end = used_end[group] = start[group]
        for link in cliques.link[cliques.start[group] : cliques.start[group + 1]]:
            if not taken[link]:
                member[end], taken[link], mass[group], end = link, True, mass[group] + x[link], end + 1
                used_end[group] = end if x[link] > IN_USE else used_end[group]
        start[group + 1] = end
    coefficient, limit, part, found, work = np.zeros(listeners * size), np.zeros(listeners), np.zeros(size), 0, 0.0
    for shares in links.cellular:
        row, load = coefficient[found * size : (found + 1) * size], 0.0
        for link in range(size):
            row[link] = shares[link] * links.floor[link]
            load += row[link] * x[link]
        if load < _LEAST_LOAD:
            continue
        limit[found] = 1 + 1e-9
        for one in range(groups):
            for other in range(one):
                if mass[one] + mass[other] < 1.05:
                    continue
                first, second = member[start[one] : start[one + 1]], member[start[other] : start[other + 1]]
                used = first[: used_end[one] - start[one]], second[: used_end[other] - start[other]]
                level = _best_level(links, affectance_t, shares, x, used[0], used[1], part)
                work += 25 * len(used[0]) * len(used[1])
                if level > 0:
                    _raise_parts(links, affectance_t, shares, first, used[1], level, part)
                    _raise_parts(links, affectance_t, shares, second, first, level, part)
                    for clique in (first, second):
                        for link in clique:
                            row[link] += part[link]
                    limit[found], work = limit[found] + level, work + 6 * len(first) * len(second)
        found += 1
    link_of, row_start = np.zeros(found * size, np.int64), np.zeros(found + 1, np.int64)
    for entry in range(found * size):
        link_of[entry], row_start[entry // size + 1] = entry % size, entry + 1
        coefficient[entry] = max(coefficient[entry], 1e-30)  # Probing divides by it.
    return Rows(row_start, link_of, coefficient[: found * size], limit[:found], np.full(found, 0)), 1e-9 * work


@inner_kernel
def _added(links: Coupled, shares: np.ndarray, one: int, other: int) -> float:
    """What two links that fit together put on a listener, beyond their loads alone."""
    hears, causes, floor = links.coupling[one, other], links.coupling[other, one], links.floor
    own, others = hears * (floor[other] + causes * floor[one]), causes * (floor[one] + hears * floor[other])
    return float(min(2.0, (shares[one] * own + shares[other] * others) / max(1 - hears * causes, 1e-9)))


@inner_kernel
def _best_level(
    links: Coupled, affectance_t: np.ndarray, shares: np.ndarray, x: np.ndarray, first: np.ndarray, second: np.ndarray,
    part: np.ndarray,
) -> float:  # fmt: skip
    """The level that claims most at `x`, or zero. Leaves the parts of the used links in `part`."""
    least, most, best, best_gain = np.inf, 0.0, 0.0, _FAINTEST
    for one in first:
        for other in second:
            if affectance_t[one, other] <= 1:
                added = _added(links, shares, one, other)
                least, most = min(least, added), max(most, added)
    for trial in range(4 if most > _FAINTEST else 0):
        level = least if trial == 0 else most if trial == 1 else np.sqrt(least * most) if trial == 2 else best
        for one in first:
            part[one] = 0.0
            for other in second:
                if affectance_t[one, other] <= 1:
                    part[one] = max(part[one], min(level, _added(links, shares, one, other)))
        _raise_parts(links, affectance_t, shares, second, first, level, part)
        gain = -level
        for clique in (first, second):
            for link in clique:
                gain += x[link] * part[link]
        if gain > best_gain:
            best, best_gain = level, gain
        if least == most:
            break
    return best


@inner_kernel
def _raise_parts(
    links: Coupled, affectance_t: np.ndarray, shares: np.ndarray, clique: np.ndarray, others: np.ndarray, level: float,
    part: np.ndarray,
) -> None:  # fmt: skip
    """Give each link of `clique` the greatest part that those of `others` allow."""
    for link in clique:
        part[link] = level
        for other in others:
            if affectance_t[link, other] <= 1:
                part[link] = min(part[link], _added(links, shares, link, other) + level - part[other])
