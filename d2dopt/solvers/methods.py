"""The table of problems and their methods."""

from collections.abc import Callable
from typing import Any, NamedTuple

from d2dopt.formulations.max_links import MaxLinks
from d2dopt.formulations.min_age import MinAge
from d2dopt.solvers.max_links.auto import auto as auto_schedule
from d2dopt.solvers.max_links.greedy import greedy
from d2dopt.solvers.max_links.milp import milp
from d2dopt.solvers.max_links.search import search
from d2dopt.solvers.max_links.verify import find_infeasibility, verify_schedule
from d2dopt.solvers.min_age.aloha import adaptive_aloha, aloha
from d2dopt.solvers.min_age.auto import auto as auto_policy
from d2dopt.solvers.min_age.iterative import iterative
from d2dopt.solvers.min_age.verify import verify_policy
from d2dopt.solvers.result import Infeasibility, Proposal, Verified


class Family(NamedTuple):
    """How one kind of problem is solved. A method is ``method(problem, options, **its_own_options)``."""

    methods: dict[str, Callable[..., Proposal]]
    verify: Callable[..., Verified]  # (problem, proposal, options)
    tol: float
    find_infeasibility: Callable[[Any], Infeasibility | None] | None = None


FAMILIES: dict[type, Family] = {
    MaxLinks: Family(
        methods={"auto": auto_schedule, "milp": milp, "search": search, "greedy": greedy},
        verify=verify_schedule,
        tol=1e-6,
        find_infeasibility=find_infeasibility,
    ),
    MinAge: Family(
        methods={"auto": auto_policy, "iterative": iterative, "aloha": aloha, "adaptive_aloha": adaptive_aloha},
        verify=verify_policy,
        tol=1e-10,
    ),
}
