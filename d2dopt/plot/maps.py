"""Maps of a network, its active links and its access probabilities."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize

from d2dopt.formulations.policy import Policy
from d2dopt.formulations.schedule import Schedule
from d2dopt.plot import style
from d2dopt.radio.network import Network
from d2dopt.radio.paths import Measured
from d2dopt.solvers.result import Result

_SIZE = (7.5, 7)
_MOST_NAMES = 60
_MOST_IDLE_LINKS = 2_000
_MOST_ARRANGED = 1_500
_NEIGHBOURS = 4


def network(subject: Network | Schedule | Result[Any], ax: Axes | None = None, *, names: bool | None = None) -> Axes:
    """The devices, the cell and the given links, with a schedule's active links on top.

    By default the devices' own names are written while there is room: all of them, or those of the active links.
    """
    shown = subject.solution if isinstance(subject, Result) else subject
    if not isinstance(shown, (Network, Schedule)):
        raise TypeError(f"subject must be a Network, a Schedule or a result that has one, got {type(shown).__name__}")
    net = shown if isinstance(shown, Network) else shown.problem.network
    active = np.empty((0, 2), int) if isinstance(shown, Network) else shown.links
    ax, xy, size = _map(net, ax)
    if net.links is not None and len(active) < len(net.links) <= _MOST_IDLE_LINKS:
        ax.add_collection(LineCollection(list(xy[net.links]), colors=style.PALE, lw=0.6, zorder=1, label="idle link"))
    ax.scatter(*xy.T, s=0.45 * size, color=style.GREY, linewidths=0, zorder=2, label="device")
    if len(active):
        ax.add_collection(LineCollection(list(xy[active]), colors=style.BLUE, lw=1.8, zorder=3, label="active link"))
        ax.scatter(*xy[active[:, 0]].T, s=size, color=style.BLUE, marker="^", lw=0, zorder=4, label="sender")
        ax.scatter(*xy[active[:, 1]].T, s=0.7 * size, color=style.ORANGE, lw=0, zorder=4, label="receiver")
    counted = f"{net.devices:,} devices"
    ax.set_title(counted if isinstance(shown, Network) else f"{len(active):,} active links among {counted}")
    return _finish(ax, net, xy, active.ravel(), names)


def policy(subject: Policy | Result[Any], ax: Axes | None = None, *, names: bool | None = None) -> Axes:
    """Each link, with its sender coloured by its access probability."""
    shown = subject.solution if isinstance(subject, Result) else subject
    if not isinstance(shown, Policy):
        raise TypeError(f"subject must be a Policy or a result that has one, got {type(shown).__name__}")
    net, links, probabilities = shown.problem.network, shown.problem.links, shown.probabilities
    ax, xy, size = _map(net, ax)
    colours: dict[str, Any] = {"cmap": "viridis", "norm": Normalize(0, probabilities.max() or 1)}
    ax.add_collection(LineCollection(list(xy[links]), array=probabilities, lw=1, alpha=0.7, zorder=1, **colours))
    senders = ax.scatter(
        *xy[links[:, 0]].T, c=probabilities, s=2 * size, marker="^", edgecolors="black", lw=0.3, zorder=3, **colours
    )
    ax.scatter([], [], s=2 * size, color=style.GREY, marker="^", lw=0, label="sender")
    ax.scatter(*xy[links[:, 1]].T, s=0.4 * size, color=style.GREY, lw=0, zorder=2, label="receiver")
    ax.figure.colorbar(senders, ax=ax, shrink=0.7, label="access probability per slot")
    ax.set_title(f"{len(links):,} links, mean age {shown.mean_age:.4g} slots")
    return _finish(ax, net, xy, links[:, 0], names)


def _map(net: Network, ax: Axes | None) -> tuple[Axes, np.ndarray, float]:
    """The axes, each device's place on them, and a marker size that suits the crowd."""
    ax = style.axes(ax, _SIZE)
    ax.set_aspect("equal", adjustable="box" if net.xy is None or _is_squarish(net.xy) else "datalim")
    if net.xy is None:
        ax.set(xticks=[], yticks=[], xlabel="no positions given: the layout is schematic")
    else:
        ax.set(xlabel="x (m)", ylabel="y (m)")
    size = float(np.clip(450 / np.sqrt(max(net.devices, 1)), 2, 50))
    return ax, _arranged(net) if net.xy is None else net.xy, size


def _is_squarish(xy: np.ndarray) -> bool:
    """Axes that shrank to fit devices along a road would be a sliver."""
    return len(xy) > 1 and 2 * np.ptp(xy, axis=0).min() > np.ptp(xy, axis=0).max()


def _finish(ax: Axes, net: Network, xy: np.ndarray, busy: np.ndarray, names: bool | None) -> Axes:
    cell = net.cell
    if cell.base_xy is not None:
        ax.scatter(*cell.base_xy, s=160, color="black", marker="*", zorder=5, label="base station")
    if cell.user_xy is not None and len(cell.user_xy):
        ax.scatter(
            *cell.user_xy.T, s=55, color=style.VERMILION, marker="s", ec="black", zorder=5, label="cellular user"
        )
    named = np.arange(net.devices)
    if names is None:
        named = named if net.devices <= _MOST_NAMES else busy
        names = net.names is not None and len(named) <= _MOST_NAMES
    labels = [(net.name(device), xy[device]) for device in named.tolist()] if names else []
    if names and cell.user_names and cell.user_xy is not None:
        labels += zip(cell.user_names, cell.user_xy, strict=True)
    for name, place in labels:
        text = style.shortened(name)
        ax.annotate(text, place, (4, 4), textcoords="offset points", fontsize=7, zorder=6, **style.VERBATIM)
    ax.autoscale_view()
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=3.5, ncols=4, frameon=False, fontsize=9)
    return ax


def _arranged(net: Network) -> np.ndarray:
    """Places for devices without positions: near those that they hear best, or on a circle if there are very many."""
    import networkx as nx

    graph = nx.empty_graph(net.devices)
    if isinstance(net.paths, Measured) and net.devices <= _MOST_ARRANGED:
        loudest = np.argsort(-net.paths.gain, axis=1)[:, :_NEIGHBOURS]
        for row, senders in enumerate(loudest.tolist()):
            graph.add_edges_from((net.paths.first_receiver + row, sender) for sender in senders)
        if net.links is not None and len(net.links) <= _MOST_IDLE_LINKS:
            graph.add_edges_from(net.links.tolist())
        places = nx.spring_layout(graph, k=2 / np.sqrt(max(net.devices, 1)), seed=0)
    else:
        places = nx.circular_layout(graph)
    return np.array([places[device] for device in graph]).reshape(-1, 2)
