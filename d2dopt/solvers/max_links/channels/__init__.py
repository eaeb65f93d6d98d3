"""MaxLinks on several radio channels. The rest of this folder loads only when a network has them."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal


def choosing_channels(method: Callable[..., Proposal]) -> Callable[..., Proposal]:
    """The method, which on several channels runs on the spread problem, and answers (sender, receiver, channel)."""

    @wraps(method)
    def run(problem: MaxLinks, options: Options, **own: Any) -> Proposal:
        if problem.network.spectrum is None:
            return method(problem, options, **own)
        from d2dopt.solvers.max_links.channels.answers import run_on_radios

        return run_on_radios(partial(method, **own), problem, options, proves=method.__name__ in ("auto", "milp"))

    return run
