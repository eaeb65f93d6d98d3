"""From a problem to the arrays that the algorithms see."""

from d2dopt.formulations.sum_rate.problem import SumRate
from d2dopt.solvers.sum_rate.large_table import AnyTable, LargeTable
from d2dopt.solvers.sum_rate.table import RateTable, require_noise

_DENSE_LINKS = 700
_MOST_DENSE_LINKS = 3_000  # Also with drawn gains, where the nearest senders are less sure to be the loudest.


def table_of(problem: SumRate, exact: bool = False) -> AnyTable:
    """Dense where that is small or the gains are a matrix anyway. Otherwise memory grows only with the links.

    The baselines ask for `exact` ratios for as long as a matrix is affordable, to stay true to their papers.
    """
    paths, snr, weight, cellular = problem.network.paths, problem.snr, problem.weight, problem.cellular_share
    links = problem.links.copy()  # A writable one, which the kernels are compiled for.
    if paths.on_demand and len(links) > (_DENSE_LINKS if paths.simple_law and not exact else _MOST_DENSE_LINKS):
        require_noise(snr)
        return LargeTable(snr, weight, cellular, links, problem.network, problem.background_w)
    require_noise(snr, inr := problem.inr())
    return RateTable(snr, inr, weight, cellular, links)
