"""A frame as slots by links or by channels, and its routes on the map."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator

from d2dopt.formulations.min_frame.frame import Frame
from d2dopt.plot import style
from d2dopt.plot.maps import blank_map, dots, finish_map
from d2dopt.solvers.result import Result

_MOST_NAMED_LINKS = 50
_CELL = np.array([(-0.45, -0.5), (0.45, -0.5), (0.45, 0.5), (-0.45, 0.5)])


def frame(subject: Frame | Result[Any], ax: Axes | None = None) -> Axes:
    """Draw a frame's slots from left to right.

    On one channel, each served link has a row with a mark in each slot in which it is on, in the order of their first
    slots. On several, each channel or offset has a row, and each cell's colour tells how many links share it.

    Parameters
    ----------
    subject : Frame or Result
        A frame, or the result of a `MinFrame` problem.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    TypeError
        If `subject` is none of the above.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> network = d2d.Network.from_link_gains([[1, 1], [1, 1]], power_dbm=0, noise_dbm=-100)
    >>> d2d.plot.frame(d2d.solve_frame(d2d.MaxLinks(network))).get_title()
    '2 links in 2 slots (lower bound 2)'
    """
    bound, shown, ax = getattr(subject, "bound", None), _frame_of(subject), style.axes(ax, (7.5, 7))
    row_of: dict[tuple[int, ...], int] = {}
    marks = [(slot, row_of.setdefault(tuple(link), len(row_of))) for slot, *link in shown.assignments.tolist()]
    name, labels = shown.problem.network.name, list(map(str, shown.problem.network.radio_channels))
    if shown.sent and len(labels) > 1:
        cells, links = np.unique(np.column_stack([shown.sent.slot, shown.sent.lane]), axis=0, return_counts=True)
        most = int(links.max(initial=1))
        colours = ListedColormap(colormaps["viridis_r"](np.linspace(0.2, 1, min(most, 256))))
        drawn = PolyCollection(
            list(cells[:, None] + _CELL * (1, 0.8)), array=links, cmap=colours, clim=(0.5, most + 0.5)
        )
        ax.figure.colorbar(drawn, ax=ax, label="links", ticks=MaxNLocator(integer=True, min_n_ticks=1), fraction=0.04)
        labels = list(map(str, range(len(labels)))) if shown.problem.hopping else labels
        ax.set_ylabel("channel offset" if shown.problem.hopping else "channel")
    else:
        named = len(row_of) <= _MOST_NAMED_LINKS
        corners = np.array(marks).reshape(-1, 1, 2) + _CELL * (1, 0.8 if named else 1)
        drawn = PolyCollection(list(corners), color=style.BLUE, linewidths=0.2)
        labels = [" \N{RIGHTWARDS ARROW} ".join(style.shortened(name(device)) for device in link) for link in row_of]
        ax.set_ylabel("link" if named else "links, counted in the order of their first slots")
    ax.add_collection(drawn)
    proof = "" if bound is None else f" (lower bound {bound:g})"
    ax.set_title(_warned(shown, f"{len(row_of):,} links in {len(shown):,} slots{proof}"))
    ax.set(xlabel="slot", xlim=(-0.5, max(len(shown), 1) - 0.5), ylim=(max(len(labels), 1) - 0.5, -0.5))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(labels) <= _MOST_NAMED_LINKS:
        ax.set_yticks(range(len(labels)), labels, fontsize=7, **style.VERBATIM)
    ax.grid(color=style.PALE, linewidth=0.4)
    ax.set_axisbelow(True)
    return ax


def routes(subject: Frame | Result[Any], ax: Axes | None = None, *, names: bool | None = None) -> Axes:
    """Draw a frame's routes on the map. Wider links carry more packets, and unserved sources are crossed.

    A network without positions gets a schematic layout, in which devices sit near their neighbours on the routes.

    Parameters
    ----------
    subject : Frame or Result
        A frame with flows, or the result of such a `MinFrame` problem.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.
    names : bool, optional
        Whether to write the devices' names, as in `network`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    TypeError
        If `subject` is none of the above.
    ValueError
        If the frame has no flows.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> radio = {"channel": d2d.PowerLaw(3), "power_dbm": -35, "noise_dbm": -100}
    >>> chain = d2d.Network.from_devices([(0, 0), (50, 0), (100, 0)], **radio)
    >>> d2d.plot.routes(d2d.solve_frame(d2d.MaxLinks(chain), gateway=0)).get_title()
    '2 routes of up to 2 hops'
    """
    if not (shown := _frame_of(subject)).problem.has_flows:
        raise ValueError("subject has no routes, as it was solved without flows= or gateway=")
    net, served = shown.problem.network, [route for route in shown.routes if route]
    links, packets = np.unique(shown.assignments[:, 1:], axis=0, return_counts=True)
    ax, xy, size = blank_map(net, ax, links)
    widths = 0.5 + 3.5 * np.sqrt(packets / packets.max(initial=1))
    if len(links):
        ax.add_collection(LineCollection(list(xy[links]), colors=style.BLUE, lw=widths, zorder=1, label="link in use"))
    dots(ax, xy, s=0.45 * size, color=style.GREY, linewidths=0, zorder=2, label="device")
    destinations = np.unique([flow.destination for flow in shown.problem.traffic if flow.packets]).astype(int)
    dots(
        ax,
        xy[destinations],
        s=max(2 * size, 300 / max(len(destinations), 3)),
        color=style.ORANGE,
        marker="D",
        ec="black",
        lw=0.5,
        zorder=4,
        label="destination",
    )
    if len(shown.unserved):
        dots(
            ax, xy[shown.unserved[:, 0]], s=max(size, 25), color=style.VERMILION, marker="x", zorder=4, label="unserved"
        )
    hops = max(map(len, served), default=1) - 1
    ax.set_title(
        _warned(shown, f"{len(served):,} route{'s' * (len(served) != 1)} of up to {hops:,} hop{'s' * (hops != 1)}")
    )
    return finish_map(ax, net, xy, np.union1d(destinations, shown.unserved[:, 0]), names)


def frame_and_routes(subject: Frame | Result[Any], ax: Axes) -> Axes:
    """What the command line draws: the frame, and beside it any routes."""
    if not _frame_of(subject).problem.has_flows or (place := ax.get_subplotspec()) is None:
        return frame(subject, ax)
    figure, halves = ax.figure, place.subgridspec(2, 1, height_ratios=(2, 3))
    ax.remove()
    figure.figure.set_figheight(1.6 * figure.figure.get_figheight())
    frame(subject, figure.add_subplot(halves[0]))
    return routes(subject, figure.add_subplot(halves[1]))


def _frame_of(subject: Any) -> Frame:
    if not isinstance(shown := subject.solution if isinstance(subject, Result) else subject, Frame):
        raise TypeError(f"subject must be a Frame or a result that has one, got {type(shown).__name__}")
    return shown


def _warned(shown: Frame, title: str) -> str:
    return f"{shown.warning}; {title}" if shown.warning else title
