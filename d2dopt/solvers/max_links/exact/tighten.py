"""The work at one node: relax, probe and cut, in rounds, while the bound keeps falling."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from d2dopt.solvers.max_links.exact.cliques import CLIQUE_MARGIN, grow_cliques
from d2dopt.solvers.max_links.exact.node import Node, restrict
from d2dopt.solvers.max_links.exact.overload_cuts import find_overload_cuts
from d2dopt.solvers.max_links.exact.probing import probe
from d2dopt.solvers.max_links.exact.rank_cuts import find_rank_cuts
from d2dopt.solvers.max_links.exact.rows import IN_USE, broken_rows, stack
from d2dopt.solvers.max_links.exact.simplex import first_tableau, relax
from d2dopt.solvers.max_links.power.listener_cuts import find_listener_cuts

_FAR_FIELD_MULTIPLIER = 24.0  # In mean weights: interferers with less than 1/24 of the headroom count as far.
_LEAST_VIOLATION = 0.05
_LEAST_OVERLOAD = 0.01
_LONGEST_CALL = 0.02
_WORK_PER_ROUND = 3e-5  # The interpreter's share.


class Effort(NamedTuple):
    """Cutting stops once `rounds` rounds have closed less than `progress` of the gap."""

    most_rank: int
    rounds: int
    progress: float


AT_ROOT, IN_TREE = Effort(6, 3, 0.02), Effort(3, 1, 0.1)


class Tightened(NamedTuple):
    """A node that may still hold the target, with the links that must then be on or off, not yet applied."""

    node: Node
    bound: float
    x: np.ndarray
    on: np.ndarray
    off: np.ndarray


# Yields the work of each step and the bound so far, so that the caller can stop at any time.
Steps = Generator[tuple[float, float], None, Tightened | None]


def tighten(node: Node | None, target: float, effort: Effort, seed: int) -> Steps:
    """Returns ``None`` if no schedule below `node` reaches `target`. Changes `node`'s arrays."""
    bounds: list[float] = []
    restarted = False
    while node is not None:
        need = target - node.gained
        lp = relax(node.tableau, node.rows, node.weight, need - 1e-4, _LONGEST_CALL)
        if lp.bound < need:
            return None
        bound, gap = node.gained + lp.bound, lp.bound - need
        yield lp.work + _WORK_PER_ROUND, bound
        if lp.work >= _LONGEST_CALL:
            continue
        if abs(lp.bound - node.weight @ lp.x) > 1e-3 and not restarted:  # Rounding has built up in the tableau.
            node, restarted = node._replace(tableau=first_tableau(node.weight)), True
            continue

        cliques, clique_of, work = grow_cliques(node.affectance_t, lp.x, np.lexsort((-lp.profit, -lp.x)))
        cuts = [broken_rows(cliques, lp.x, CLIQUE_MARGIN)]
        if len(cuts[0].limit) and not bounds and effort is not IN_TREE:  # Probing needs a bound that means something.
            node = node._replace(rows=stack(node.rows, *cuts))
            yield work, bound
            continue

        mean_weight = (lp.bound + 1e-9) / (lp.x.sum() + 1e-9)
        multiplier = _FAR_FIELD_MULTIPLIER * min(mean_weight, 1.0)
        off, tight, probing_work = probe(node.affectance_t, node.rows, lp.dual, lp.profit, gap, multiplier)
        on = lp.profit > gap
        yield work + probing_work, bound
        bounds.append(bound)
        stalled = len(bounds) > effort.rounds and (
            bounds[-1 - effort.rounds] - bound < effort.progress * gap + 0.003 * mean_weight
        )
        if not stalled:
            seed = (seed * 48271 + 1) % 2**31
            work = 0.0
            for share in (tight,) if node.reverse_t is None else (tight, node.reverse_t):
                ranked, rank_work = find_rank_cuts(
                    node.affectance_t, share, lp.x, effort.most_rank, seed, _LONGEST_CALL, node.coupled
                )
                overloads, more_work = find_overload_cuts(node.affectance_t, share, lp.x, cliques, clique_of)
                cuts += [ranked, broken_rows(overloads, lp.x, _LEAST_VIOLATION)]
                work += rank_work + more_work
            if node.coupled is not None:
                loads, loads_work = find_listener_cuts(node.coupled, node.affectance_t, lp.x, cliques)
                cuts.append(broken_rows(loads, lp.x, _LEAST_OVERLOAD))
                work += loads_work
            stalled = not any(len(rows.limit) for rows in cuts)
            node = node._replace(rows=stack(node.rows, *cuts))
            yield work + _WORK_PER_ROUND, bound
        if stalled and lp.x @ off <= IN_USE:
            return Tightened(node, bound, lp.x, on, off)
        if on.any() or off.any() or len(bounds) % 8 == 0:  # Restricting also clears idle rows away.
            yield restricting_work(node), bound
            node = restrict(node, on, off)
    return None


def restricting_work(node: Node) -> float:
    return 1e-9 * (2 * node.affectance_t.size + 3 * len(node.rows.link)) + _WORK_PER_ROUND / 2
