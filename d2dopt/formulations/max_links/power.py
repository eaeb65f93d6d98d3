"""Power control: when some links can be on together, and at which powers.

With ``x`` as the senders' shares of full power, the links work if ``x >= coupling @ x + floor``, ``x <= 1`` and
``cellular @ x <= 1``. The least solution of the first decides, as every other solution lies above it.

Powers span many decades. So systems are solved by elimination without pivoting, which subtracts only on the diagonal
and gives each power to full relative precision.
"""

from typing import NamedTuple

import numpy as np

from d2dopt import interrupts
from d2dopt.compiled import kernel
from d2dopt.formulations.max_links.problem import CONFLICT, MaxLinks, Terms

LENIENCE = 1e-11  # Added to every cap in a relaxation, so that rounding never rules a schedule out.
_SMALL_SYSTEM = 48
_MOST_STEPS = 300


class Coupled(NamedTuple):
    """The constraints on the powers of some links, numbered from zero."""

    coupling: np.ndarray  # [victim, culprit]: the power that a victim must add for each unit of a culprit's.
    floor: np.ndarray  # The power that each link needs alone.
    cellular: np.ndarray  # [listener, link]: shares of a headroom of 1, at full power.

    def take(self, chosen: np.ndarray) -> "Coupled":
        return Coupled(_part(self.coupling, chosen, chosen), self.floor[chosen], self.cellular.take(chosen, axis=1))

    def fits(self) -> bool:
        """Whether some powers serve all the links. Full power is tried first, as that needs no system solved."""
        loads = np.concatenate([self.coupling.sum(axis=1) + self.floor, self.cellular.sum(axis=1)])
        return bool(loads.max(initial=0.0) <= 1) or self.least_powers() is not None

    def least_powers(self) -> np.ndarray | None:
        """The least powers at which all the links work, or ``None`` if there are none."""
        if (solution := least_solution(self.coupling, self.floor[:, None])) is None:
            return None
        powers = solution[:, 0]
        return powers if (powers <= 1).all() and (self.cellular @ powers <= 1).all() else None

    @np.errstate(all="ignore")
    def beside(self, on: np.ndarray, free: np.ndarray, cap: float = 1.0) -> tuple["Coupled", np.ndarray] | None:
        """The links of `free` that can join those `on`: their constraints and numbers. ``None`` if `on` does not fit.

        The links that are on follow the others' powers, so they drop out, and each one's cap becomes a listener.
        """
        own, demands = _part(self.coupling, on, on), np.column_stack([_part(self.coupling, on, free), self.floor[on]])
        if (rise := least_solution(own, demands)) is None:
            return None
        listeners = np.concatenate([self.cellular.take(on, axis=1) @ rise, rise])
        room, listeners = cap - listeners[:, -1:], listeners[:, :-1]
        if not (room >= 0).all():
            return None
        listeners[: len(self.cellular)] += self.cellular.take(free, axis=1)
        listeners /= np.maximum(room, 1e-100)
        heard = _part(self.coupling, free, on)
        pivot = 1 - np.einsum("ij,ji->i", heard, rise[:, :-1])
        floor = (self.floor[free] + heard @ rise[:, -1]) / pivot
        fit = np.flatnonzero((pivot > 0) & (floor * listeners.max(axis=0, initial=1 / cap) <= 1))
        coupling = (_part(self.coupling, free[fit], free[fit]) + heard[fit] @ rise[:, fit]) / pivot[fit, None]
        np.fill_diagonal(coupling, 0.0)
        return Coupled(coupling, floor[fit], listeners.take(fit, axis=1)), free[fit]

    def affectance_t(self) -> np.ndarray:
        """Shares ``[culprit, victim]`` that add up to at most 1 for each victim, in every set that fits.

        A culprit sends at least its floor plus its reply to the victim, whose own power is capped. A pair has
        `CONFLICT` both ways if and only if it does not fit.
        """
        return _relax(self.coupling, np.ascontiguousarray(self.coupling.T), self.floor, self.cellular)


def coupled(problem: MaxLinks, terms: Terms, victims: Terms | None = None) -> Coupled:
    """The constraints on the links of `terms`. The coupling has a row for each, or only for the `victims`."""
    cellular = problem.cellular_share.take(terms.links[:, 0], axis=1)
    return Coupled(problem.coupling(victims or terms, terms), problem.floors(terms), cellular)


@np.errstate(all="ignore")
def least_solution(coupling: np.ndarray, demands: np.ndarray) -> np.ndarray | None:
    """The solution of ``X = coupling @ X + demands``, or ``None`` unless the spectral radius is under 1."""
    if len(coupling) <= _SMALL_SYSTEM:
        solution = demands.copy()
        return solution if eliminate(coupling.copy(), solution) else None
    interrupts.check()
    half = len(coupling) // 2
    if (first := least_solution(coupling[:half, :half], np.hstack([coupling[:half, half:], demands[:half]]))) is None:
        return None
    rest = len(coupling) - half
    heard = coupling[half:, :half] @ first
    if (second := least_solution(coupling[half:, half:] + heard[:, :rest], demands[half:] + heard[:, rest:])) is None:
        return None
    return np.concatenate([first[:, rest:] + first[:, :rest] @ second, second])


def balanced_powers(links: Coupled, cellular_headroom: np.ndarray) -> np.ndarray:
    """The powers that make the smallest margin, of links and cellular links, as large as it can be. The links must fit.

    This is Noda's iteration for the `load`, which is the inverse of that margin. Each step takes the least powers for
    the present load, and adds as much of their response to the last powers as the caps allow. The load only falls.
    """
    powers, load, demands = np.ones(len(links.floor)), 1.0, np.ones((len(links.floor), 2))
    for step in range(_MOST_STEPS if len(powers) else 0):
        demands[:, 0], demands[:, 1] = links.floor, powers
        if (solution := least_solution(links.coupling / load, demands / load)) is None:
            break
        better, lower = _noda_step(links, cellular_headroom, solution, load)
        if step and not lower < load:
            break
        powers, load, before = better, lower, load
        if step and load > before * (1 - 1e-12):  # The first step only finds the scale of each power.
            break
    return powers


def _part(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix.take(rows, axis=0).take(columns, axis=1)


@kernel
def eliminate(coupling: np.ndarray, demands: np.ndarray) -> bool:
    """Gauss-Jordan elimination in place, which leaves the solution in `demands`. False at a pivot of zero or less."""
    size, columns = demands.shape
    for link in range(size):
        pivot = 1 - coupling[link, link]
        if not pivot > 0:
            return False
        for later in range(link + 1, size):
            coupling[link, later] /= pivot
        for column in range(columns):
            demands[link, column] /= pivot
        for other in range(size):
            if other != link:
                factor = coupling[other, link]
                for later in range(link + 1, size):
                    coupling[other, later] += factor * coupling[link, later]
                for column in range(columns):
                    demands[other, column] += factor * demands[link, column]
    return True


@kernel
def _noda_step(links: Coupled, headroom: np.ndarray, solution: np.ndarray, load: float) -> tuple[np.ndarray, float]:
    """The first column of `solution` plus as much of the second as `load` and the caps allow; and their own load."""
    size, room, powers, lower = len(solution), np.inf, np.zeros(len(solution)), 0.0
    used = np.zeros((len(headroom), 2))
    for link in range(size):
        room = min(room, (1 - solution[link, 0]) / solution[link, 1])
        for user in range(len(headroom)):
            for column in range(2):
                used[user, column] += headroom[user] * links.cellular[user, link] * solution[link, column]
    for user in range(len(headroom)):
        room = min(room, (load - (1 - headroom[user]) - used[user, 0]) / (used[user, 1] + 1))
    room = max(room, 0.0)
    for user in range(len(headroom)):
        lower = max(lower, 1 - headroom[user] + used[user, 0] + room * used[user, 1])
    for link in range(size):
        powers[link] = min(1.0, solution[link, 0] + room * solution[link, 1])
    for link in range(size):
        need = links.floor[link]
        for other in range(size):
            need += links.coupling[link, other] * powers[other]
        lower = max(lower, need / powers[link])
    return powers, lower


@kernel
def _relax(coupling: np.ndarray, coupling_t: np.ndarray, floor: np.ndarray, cellular: np.ndarray) -> np.ndarray:
    size = len(floor)
    result, cap = np.empty((size, size)), np.full(size, 1 + LENIENCE)
    for listener in range(len(cellular)):
        for link in range(size):
            cap[link] = min(cap[link], (1 + LENIENCE) / cellular[listener, link])
    own, others, worst = np.zeros(size), np.zeros(size), np.zeros(size)
    for link in range(size):
        hears, causes = coupling[link], coupling_t[link]
        for other in range(size):  # The least powers of each pair, times its pivot.
            own[other] = floor[link] + hears[other] * floor[other]
            others[other] = floor[other] + causes[other] * floor[link]
            worst[other] = max(own[other], others[other])
        for listener in range(len(cellular)):
            shares, share = cellular[listener], cellular[listener, link]
            for other in range(size):
                worst[other] = max(worst[other], share * own[other] + shares[other] * others[other])
        for other in range(size):
            share = causes[other] * (hears[other] * cap[other] + floor[link]) / max(cap[other] - floor[other], 1e-300)
            fits = worst[other] <= (1 + LENIENCE) * (1 - hears[other] * causes[other])
            result[link, other] = min(share, 1.0) if fits else CONFLICT
        result[link, link] = 0.0
    for link in range(size):  # Rounding may have judged the two orders of a pair differently.
        for other in range(size):
            if result[link, other] > 1:
                result[other, link] = CONFLICT
    return result
