"""Making any schedule feasible by switching links off."""

import numpy as np

from d2dopt.solvers.sum_rate.table import FULL, RateLinks


def prune(table: RateLinks, x: np.ndarray) -> np.ndarray:
    """A copy of `x`, a boolean schedule or shares of full power, with enough links switched off to be feasible.

    A link that alone overspends a cellular headroom goes first. Of links that share a device, the one with the
    highest weighted rate under `x` stays. Then each overspent user, the worst first, loses the links that earn least
    for the share of its headroom that they take. A feasible `x` comes back as it is.
    """
    x = x.copy()
    if table.allows(x):
        return x
    x[table.cellular.max(axis=0, initial=0) * x > FULL] = 0
    worth = table.weight * table.rates(x)
    x *= one_link_per_device(table.devices, x > 0, worth)
    for user in np.argsort(-(table.cellular @ x)):
        shares = table.cellular[user] * x
        if shares.sum() > (FULL + 1) / 2:  # Halfway, so that no other order of summing can pass the limit.
            takers = np.flatnonzero(shares)
            takers = takers[np.argsort(shares[takers] / (worth[takers] + 1e-200), kind="stable")]
            x[takers[np.cumsum(shares[takers]) > (FULL + 1) / 2]] = 0
    return x


def one_link_per_device(devices: np.ndarray, offered: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """Marks the `offered` links that find both devices free when they take them in order of falling `worth`."""
    kept, links, busy = offered.copy(), np.flatnonzero(offered), set[int]()
    links = links[np.argsort(-worth[links], kind="stable")]
    for link, ends in zip(links.tolist(), devices[links].tolist(), strict=True):
        if busy.isdisjoint(ends):
            busy.update(ends)
        else:
            kept[link] = False
    return kept
