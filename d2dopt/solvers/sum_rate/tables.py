"""From a problem to the arrays that the algorithms see."""

from d2dopt.formulations.sum_rate.problem import SumRate
from d2dopt.solvers.sum_rate.large_table import AnyTable, LargeTable
from d2dopt.solvers.sum_rate.table import Table, require_noise

_DENSE_LINKS = 700
_DENSE_LINKS_WITHOUT_A_LAW = 3_000  # With drawn gains, the nearest senders are less sure to be the loudest.


def table_of(problem: SumRate) -> AnyTable:
    """Dense where that is small or the gains are a matrix anyway. Otherwise memory grows only with the links."""
    paths, snr, weight, cellular = problem.network.paths, problem.snr, problem.weight, problem.cellular_share
    links = problem.links.copy()  # A writable one, which the kernels are compiled for.
    if paths.on_demand and len(links) > (_DENSE_LINKS if paths.simple_law else _DENSE_LINKS_WITHOUT_A_LAW):
        require_noise(snr)
        return LargeTable(snr, weight, cellular, links, problem.network, problem.background_w)
    require_noise(snr, inr := problem.inr())
    return Table(snr, inr, weight, cellular, links)
