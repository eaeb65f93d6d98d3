"""What each link's being on would imply, given that the schedule must reach a target.

A schedule that reaches the target holds many links, so every receiver hears a far field. To count it, the link's own
SINR constraint joins the relaxation with a multiplier. That charges its interferers, which lets the multipliers of
their rows fall. The result, for each link ``e``, is an inequality that holds whenever ``e`` is on:

    sum over f of  excess[f] * x[f]  <=  bound with e on - target.
"""

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.formulations.max_links.problem import CONFLICT
from d2dopt.solvers.max_links.exact.rows import Rows

_LANES = 64  # Links probed at once, so that the inner loops vectorise and stay in cache.
_AMPLE = 1e3  # More than any multiplier can fall, as weights are scaled to at most 1.


@kernel
def probe(
    affectance_t: np.ndarray, rows: Rows, dual: np.ndarray, profit: np.ndarray, gap: float, multiplier: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Which links no schedule within `gap` of the bound can hold; tighter shares for the others; and the work.

    Pairs that no such schedule can hold become conflicts in `affectance_t`.
    """
    size, work = len(profit), 0.0
    off, tight = np.zeros(size, np.bool_), np.empty((size, size))
    excess, room = np.empty((size, _LANES)), np.zeros(_LANES)
    for first in range(0, size, _LANES):
        lanes = min(_LANES, size - first)
        for lane in range(lanes):
            room[lane] = gap + multiplier + min(profit[first + lane], 0.0)
        for link in range(size):
            shares, out = affectance_t[link, first : first + lanes], excess[link]
            gain, loss = max(profit[link], 0.0), max(-profit[link], 0.0)
            for lane in range(lanes):
                charge = 1e9 if shares[lane] > 1 else multiplier * shares[lane]
                room[lane] -= min(charge, gain)
                out[lane] = max(charge - gain, 0.0) + loss
        # The probed link is on, so it pays back whatever its rows' multipliers fall by.
        for lane in range(lanes):
            excess[first + lane, lane] = _AMPLE
        work += _lower_multipliers(rows, dual, excess, room[:lanes])
        for lane in range(lanes):
            room[lane] += _AMPLE - excess[first + lane, lane] + 1e-10
            excess[first + lane, lane], off[first + lane] = 0.0, room[lane] < 0
        for link in range(size):
            shares, out, tighter = (
                affectance_t[link, first : first + lanes],
                excess[link],
                tight[link, first : first + lanes],
            )
            fresh = False
            for lane in range(lanes):
                # The new inequality replaces the plain one only where the far field is worth what it costs.
                tighter[lane] = out[lane] / room[lane] if 0 < room[lane] < 0.9 * multiplier else shares[lane]
                fresh |= (out[lane] > room[lane]) & (room[lane] >= 0) & (shares[lane] <= 1)
            for lane in range(lanes if fresh else 0):
                if out[lane] > room[lane] >= 0:
                    shares[lane] = affectance_t[first + lane, link] = CONFLICT
    return off, tight, 1e-9 * (work + 1.2 * size * size)


@kernel
def _lower_multipliers(rows: Rows, dual: np.ndarray, excess: np.ndarray, room: np.ndarray) -> float:
    """Lower each row's multiplier, lane by lane, as far as its members' excess allows. Returns nanoseconds of work."""
    lanes, drop, work = len(room), np.zeros(len(room)), 0.0
    for row in range(len(dual)):
        if dual[row] <= 1e-9 or rows.idle[row] < 0:  # A headroom's row holds far links, which have no excess.
            continue
        for lane in range(lanes):
            drop[lane] = dual[row]
        for entry in range(rows.start[row], rows.start[row + 1]):
            out, scale = excess[rows.link[entry]], 1 / rows.coefficient[entry]
            for lane in range(lanes):
                drop[lane] = min(drop[lane], out[lane] * scale)
        for entry in range(rows.start[row], rows.start[row + 1]):
            out, scale = excess[rows.link[entry]], rows.coefficient[entry]
            for lane in range(lanes):
                out[lane] = max(out[lane] - drop[lane] * scale, 0.0)
        for lane in range(lanes):
            room[lane] -= drop[lane] * rows.limit[row]
        work += 30 * (rows.start[row + 1] - rows.start[row])
    return work
