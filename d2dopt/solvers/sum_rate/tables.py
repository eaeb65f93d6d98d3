"""From a problem to the arrays that the algorithms see."""

import numpy as np

from d2dopt.formulations.sum_rate.problem import SumRate
from d2dopt.solvers.sum_rate.channel_table import ChannelTable
from d2dopt.solvers.sum_rate.large_table import AnyTable, LargeTable
from d2dopt.solvers.sum_rate.table import RateTable, require_noise

_DENSE_LINKS = 700
_DENSE_ROWS = 160  # Of links on channels.
_MOST_DENSE_LINKS = 3_000  # Also with drawn gains, where the nearest senders are less sure to be the loudest.


def table_of(problem: SumRate, exact: bool = False, channels: int = 1) -> AnyTable:
    """Dense where that is small or the gains are a matrix anyway. Otherwise memory grows only with the links.

    The baselines ask for `exact` ratios for as long as a matrix is affordable, to stay true to their papers.
    Several channels give the table of the spread problem, whose `channels` parts share the room for matrices.
    """
    if problem.network.spectrum:
        return _on_channels(problem, exact)
    paths, snr, weight, cellular = problem.network.paths, problem.snr, problem.weight, problem.cellular_share
    links = problem.links.copy()  # A writable one, which the kernels are compiled for.
    most = _DENSE_LINKS if paths.simple_law and not exact else max(_DENSE_LINKS / 2, _MOST_DENSE_LINKS / channels**0.5)
    if paths.on_demand and len(links) > most:
        require_noise(snr)
        return LargeTable(snr, weight, cellular, links, problem.network, problem.background_w)
    require_noise(snr, inr := problem.inr())
    return RateTable(snr, inr, weight, cellular, links)


def _on_channels(problem: SumRate, exact: bool) -> AnyTable:
    network, spread, parts = problem.network, problem.spread, list[AnyTable]()
    alike = network.spectrum and network.spectrum.equal and not network.cellular.uplink
    for label in network.radio_channels:
        own = parts[0] if alike and parts else SumRate(network.on_channel(label), snr_gap_db=problem.snr_gap_db)
        parts.append(table_of(own, exact, len(network.radio_channels)) if isinstance(own, SumRate) else own)
    table = ChannelTable(spread.snr, spread.weight, spread.cellular_share, spread.devices, tuple(parts))
    return table.among(np.arange(len(table.signal))) if len(table.signal) <= _DENSE_ROWS else table
