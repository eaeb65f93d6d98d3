"""Turning any shares of full power into feasible ones."""

import numpy as np

from d2dopt.solvers.sum_rate.prune import one_link_per_device
from d2dopt.solvers.sum_rate.table import FULL, RateLinks

SAFE_LOAD = 1 - 1e-12  # So that a headroom still holds when its load is summed in another order.


def repair(table: RateLinks, shares: np.ndarray, most_load: float = FULL) -> np.ndarray:
    """Feasible shares, none above those given. Feasible shares come back unchanged. They may not hold NaN.

    Shares are clipped to [0, 1]. Of links that share a device, those with the highest weighted rate alone at their
    power stay on. Then, for each overloaded cellular user from the worst down, all the senders that it hears are
    turned down by one factor. A common factor costs little rate where interference outweighs noise.
    A user is overloaded above `most_load`; the solvers pass `SAFE_LOAD` for their own answers.
    """
    x = exclusive(table, np.clip(np.asarray(shares, float), 0, 1))
    load = table.cellular @ x
    for user in np.argsort(load)[::-1][: np.count_nonzero(load > most_load)]:
        heard = table.cellular[user]
        if (still := heard @ x) > SAFE_LOAD:
            x[heard > 0] *= SAFE_LOAD / still
    return x


def exclusive(table: RateLinks, shares: np.ndarray) -> np.ndarray:
    """A copy of the shares in which no device is in two links that send."""
    x = shares.copy()
    if np.bincount(table.devices[x > 0].ravel()).max(initial=0) > 1:
        x *= one_link_per_device(table.devices, x > 0, table.weight * np.log1p(table.signal * x))
    return x
