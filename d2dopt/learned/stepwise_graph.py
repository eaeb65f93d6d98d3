"""The interference graph of what is left to schedule, as links are accepted one by one."""

from typing import NamedTuple

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.formulations.max_links.problem import MaxLinks

FEATURES = 8
EDGE_KINDS = 3

_SAMPLE = 1_000


class Graph(NamedTuple):
    """The nodes are the `offered` links that still fit, then the cellular users and accepted links that they threaten.

    ``edges[0]`` marks the offered pairs that can no longer be on together. For the other pairs ``edges[1, i, j]`` is
    the share of node ``i``'s remaining headroom that link ``j`` would use, and ``edges[2]`` is its transpose.
    """

    features: np.ndarray  # [node, feature]
    edges: np.ndarray  # [kind, node, node]
    offered: int


class Remainder:
    """A growing schedule on the candidates at positions `among`, by which links are numbered here."""

    def __init__(self, problem: MaxLinks, among: np.ndarray) -> None:
        terms = problem.terms.take(among)
        self.weight = terms.weight
        # One row for each link and then for each cellular user.
        self.share = np.concatenate([problem.shares(terms, terms), problem.cellular_share[:, terms.links[:, 0]]])
        self.load = np.zeros(len(self.share))
        self.offered = np.arange(len(among))
        self.protected = np.arange(len(among), len(self.share))

    @property
    def accepted(self) -> np.ndarray:
        return self.protected[len(self.share) - len(self.weight) :]

    def accept(self, links: np.ndarray) -> None:
        """Accept those of `links` that fit in turn, and withdraw the offers that then no longer do."""
        protected, remains = np.concatenate([self.protected, links]), np.empty(len(self.offered), bool)
        count = _accept(self.share, self.load, self.offered, remains, protected, len(self.protected))
        self.offered, self.protected = self.offered[remains], protected[:count]

    def graph(self, window: int | None = None) -> Graph:
        """The graph of the first `window` offers, or of all."""
        links = self.offered[:window]
        at_most = self.load[self.protected] + self.share[self.protected[:, None], links].sum(axis=1)
        offered, nodes = len(links), np.concatenate([links, self.protected[at_most > 1]])
        edges = np.zeros((EDGE_KINDS, len(nodes), len(nodes)), np.float32)
        _write_edges(self.share, np.maximum(1 - self.load[nodes], 1e-30), nodes, offered, edges[0], edges[1], edges[2])
        weight = self.weight[links]
        relative = np.maximum(weight / max(weight.max(), 1e-300), 1e-3).astype(np.float32)
        features = np.zeros((len(nodes), FEATURES), np.float32)
        features[:, :3] = np.log(edges[:, :, :offered] @ relative + 0.1).T / 2
        features[:, 3] = np.log(edges[2, :, offered:].sum(axis=1) + 0.001) / 2 + 1
        features[:offered, 4] = np.log(edges[2, :offered, offered:].max(axis=1, initial=0) + 0.001) / 2 + 1
        features[:offered, 5] = np.log(relative)
        features[:offered, 6] = 1
        features[:, 7] = np.log(relative.sum()) / 2 - 2
        return Graph(features, edges, offered)


def lightest_first(problem: MaxLinks) -> np.ndarray:
    """The candidates in order of estimated load per unit of weight, without computing every share.

    A sample gives the mean share between two links. A link is taken to cause and bear more of it, the more fragile
    it is. To that comes its share of the cellular headroom.
    """
    terms = problem.terms
    sample = terms.take(slice(None, None, 1 + len(terms.links) // _SAMPLE))
    fragility = (np.argsort(np.argsort(-terms.bearable_w, kind="stable")) + 1) / len(terms.links)
    load = 4 * np.minimum(problem.shares(sample, sample), 1).mean() * fragility
    load += problem.cellular_share.max(axis=0, initial=0)[terms.links[:, 0]]
    return np.argsort(-terms.weight / (load + 1e-12), kind="stable")


def accept_in_turn(share: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The links of `order` that fit in turn. `share` has a row for each link, and then for each other headroom."""
    protected, others = np.concatenate([np.arange(share.shape[1], len(share)), order]), len(share) - share.shape[1]
    return protected[others : _accept(share, np.zeros(len(share)), order[:0], np.empty(0, bool), protected, others)]


@kernel
def _accept(
    share: np.ndarray, load: np.ndarray, offered: np.ndarray, remains: np.ndarray, protected: np.ndarray, count: int
) -> int:
    """Try the links of `protected` from `count` on, close its gaps, and mark the offers left. Returns the new count."""
    taken = np.zeros(share.shape[1], np.bool_)
    for turn in range(count, len(protected)):
        link = protected[turn]
        if _fits(share, load, protected, count, link):
            protected[count], taken[link] = link, True
            count += 1
            for row in range(len(load)):
                load[row] += share[row, link]
    for k in range(len(offered)):
        remains[k] = not taken[offered[k]] and _fits(share, load, protected, count, offered[k])
    return count


@inner_kernel
def _fits(share: np.ndarray, load: np.ndarray, protected: np.ndarray, count: int, link: int) -> bool:
    fits = load[link] <= 1
    while fits and count:
        count -= 1
        fits = load[protected[count]] + share[protected[count], link] <= 1
    return fits


@kernel
def _write_edges(
    share: np.ndarray,
    room: np.ndarray,
    nodes: np.ndarray,
    offered: int,
    conflict: np.ndarray,
    received: np.ndarray,
    given: np.ndarray,
) -> None:
    for i in range(len(nodes)):
        row, scale = share[nodes[i]], 1 / room[i]
        for j in range(offered):
            received[i, j] = given[j, i] = min(row[nodes[j]] * scale, 2.0)
    # Two links also conflict if together they overload a protected node. One of them then takes over half its room.
    for i in range(offered, len(nodes)):
        for j in range(offered):
            if received[i, j] > 0.5:
                for k in range(offered):
                    if k != j and received[i, j] + received[i, k] > 1:
                        conflict[j, k] = conflict[k, j] = 1
    for i in range(offered):
        for j in range(offered):
            apart = np.float32((conflict[i, j] > 0) | (received[i, j] > 1) | (given[i, j] > 1))
            conflict[i, j] = apart
            received[i, j] *= 1 - apart
            given[i, j] *= 1 - apart
