"""Accepting links in a given order while they fit: the core of the greedy method and of every repair."""

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.formulations.max_links import MaxLinks

_BLOCK = 256


def accept_in_order(problem: MaxLinks, order: np.ndarray) -> np.ndarray:
    """The candidates of `order` that fit beside those accepted before them, in that order.

    Shares are computed a block at a time, so memory follows the schedule's size and not the number of candidates.
    """
    terms, accepted, load = problem.terms, order[:0], np.empty(0)
    cellular_load = np.zeros(len(problem.cellular_share))
    sieve = _Sieve(problem) if len(order) > _BLOCK else None
    while len(order):
        block, order = sieve.next_block(order, cellular_load) if sieve else (order, order[:0])
        offered = victims = terms.take(block)
        if len(accepted):
            load = np.concatenate([load, problem.shares(offered, terms.take(accepted)).sum(axis=1)])
            victims = terms.take(block := np.concatenate([accepted, block]))
        else:
            load = np.zeros(len(block))
        share = problem.shares(victims, offered)
        kept = _accept_block(share, load, problem.cellular_share.take(offered.links[:, 0], axis=1), cellular_load)
        if sieve:
            sieve.switch_on(offered.links[kept[len(accepted) :]])
        accepted, load = block[kept], load[kept]
    return accepted


class _Sieve:
    """Discards, at a constant cost each, most of the candidates that no longer fit."""

    def __init__(self, problem: MaxLinks) -> None:
        network = problem.network
        self.problem = problem
        self.listeners = np.flatnonzero(np.bincount(problem.terms.links[:, 1]))
        self.interference_w = np.zeros(network.devices)
        self.busy = np.zeros(network.devices, dtype=bool)
        self.window = _BLOCK

    def switch_on(self, links: np.ndarray) -> None:
        self.busy[links] = True
        self.interference_w[self.listeners] += self.problem.network.received_w(self.listeners, links[:, 0]).sum(axis=1)

    def next_block(self, order: np.ndarray, cellular_load: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first candidates that may still fit, and the rest of the order."""
        problem, ahead = self.problem, self.problem.terms.take(order[: self.window])
        senders, receivers = ahead.links.T
        # The strain of a sum is at most the sum of the strains, so this never discards a link that fits.
        bearable = problem.strain(ahead.sensitivity * self.interference_w[receivers]) <= ahead.budget * (1 + 1e-9)
        harmless = (problem.cellular_share[:, senders] + cellular_load[:, None] <= 1).all(axis=0)
        hopeful = np.flatnonzero(bearable & harmless & ~self.busy[senders] & ~self.busy[receivers])[:_BLOCK]
        seen = hopeful[-1] + 1 if len(hopeful) == _BLOCK else self.window
        self.window = min(2 * seen, 256 * _BLOCK)
        return order[hopeful], order[seen:]


@kernel
def _accept_block(
    share: np.ndarray, load: np.ndarray, cellular_share: np.ndarray, cellular_load: np.ndarray
) -> np.ndarray:
    """Which rows end up active. The columns are the last rows, on offer; earlier rows are active already."""
    rows, offered = share.shape
    active = np.empty(rows, np.bool_)
    for row in range(rows):
        active[row] = row < rows - offered
    for link in range(offered):
        own_row = rows - offered + link
        fits = load[own_row] <= 1
        for user in range(len(cellular_load)):
            fits &= cellular_load[user] + cellular_share[user, link] <= 1
        for row in range(own_row):
            if not fits:
                break
            fits = not active[row] or load[row] + share[row, link] <= 1
        if fits:
            active[own_row] = True
            for row in range(rows):
                load[row] += share[row, link]
            for user in range(len(cellular_load)):
                cellular_load[user] += cellular_share[user, link]
    return active
