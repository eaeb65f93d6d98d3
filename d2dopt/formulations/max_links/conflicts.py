"""The conflict graph of a MaxLinks problem: pairs of candidates that can never be on together."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from d2dopt import checks
from d2dopt.compiled import kernel
from d2dopt.formulations.max_links.power import coupled
from d2dopt.formulations.max_links.problem import MaxLinks, Terms
from d2dopt.radio.spread import numbered

if TYPE_CHECKING:
    import networkx as nx

MAX_GRAPH_LINKS = 12_000
MAX_GRAPH_EDGES = 10_000_000


def conflict_graph(problem: MaxLinks) -> "nx.Graph[tuple[int, ...]]":
    """Find the pairs of links that can never be on together.

    Two links conflict if they share a device, if either one alone breaks the other, or if the two together break a
    cellular link. Every schedule is an independent set of this graph. The converse fails, because interference adds up.
    With power control, two links conflict if no powers serve them both. With ``two_way``, they also conflict
    if their acknowledgements do.

    Parameters
    ----------
    problem : MaxLinks
        The problem whose candidates become the nodes.

    Returns
    -------
    networkx.Graph
        A node ``(sender, receiver)`` with a ``weight`` for each candidate, and an edge for each pair in conflict.
        On several radio channels, there is a node ``(sender, receiver, channel)`` for each channel on which it works.

    Raises
    ------
    ValueError
        If there are over 12,000 candidates or 10 million conflicts.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> network = d2d.Network.from_link_gains([[1, 1, 0], [0, 1, 0], [0, 0, 1]], power_dbm=0, noise_dbm=-100)
    >>> list(d2d.conflict_graph(d2d.MaxLinks(network)).edges)
    [((0, 3), (1, 4))]
    """
    import networkx as nx

    problem = checks.instance("problem", problem, MaxLinks).spread
    first, second = np.nonzero(np.triu(conflicts(problem, problem.terms)))
    checks.whole("the number of conflicts in a networkx graph", len(first), at_most=MAX_GRAPH_EDGES)
    nodes = list(map(tuple, numbered(problem.network, problem.candidates).tolist()))
    graph: nx.Graph[tuple[int, ...]] = nx.Graph()
    graph.add_nodes_from((node, {"weight": w}) for node, w in zip(nodes, problem.terms.weight.tolist(), strict=True))
    graph.add_edges_from((nodes[i], nodes[j]) for i, j in zip(first.tolist(), second.tolist(), strict=True))
    return graph


def conflicts(problem: MaxLinks, terms: Terms) -> np.ndarray:
    """The symmetric adjacency matrix among the links of `terms`."""
    checks.whole("the number of candidates in a conflict graph", len(terms.links), at_most=MAX_GRAPH_LINKS)
    if problem.power_control:
        return coupled(problem, terms).affectance_t() > 1
    clash = problem.shares(terms, terms) > 1
    for back in problem.ways(terms)[1:]:
        clash |= problem.shares(back, back) > 1
    for share in problem.on_users(terms):
        heavy = share > 0.5
        clash[heavy] |= share[heavy, None] + share > 1
    np.fill_diagonal(clash, False)
    return clash | clash.T


def covering_cliques(adjacent: np.ndarray) -> Iterator[np.ndarray]:
    """Maximal cliques that between them hold every edge."""
    uncovered = adjacent.copy()
    for link in np.argsort(adjacent.sum(axis=1), kind="stable").tolist():
        while len(clique := _next_clique(adjacent, uncovered, link)) > 1:
            yield clique


@kernel
def _next_clique(adjacent: np.ndarray, uncovered: np.ndarray, link: int) -> np.ndarray:
    """A maximal clique through an uncovered edge of `link`, covering as many others as it can. Updates `uncovered`."""
    pool, gain, left, open_edge = np.zeros(len(adjacent), np.int64), np.zeros(len(adjacent), np.int64), 0, False
    for other in range(len(adjacent)):
        pool[left] = other
        left += adjacent[link, other]
        open_edge |= uncovered[link, other]
    clique, size = np.full(left + 1, link), 1
    while open_edge and left:
        best = pool[0]
        for other in pool[:left]:
            gain[other] += uncovered[link, other]
            if gain[other] > gain[best]:
                best = other
        for member in clique[:size]:
            uncovered[member, best] = uncovered[best, member] = False
        link, clique[size], size, before, left = best, best, size + 1, left, 0
        for other in pool[:before]:
            pool[left] = other
            left += adjacent[link, other]
    return clique[:size]
