"""Cutting sets of links that no powers can serve out of a Pyomo model."""

import numpy as np

from d2dopt import checks
from d2dopt.formulations.max_links.big_m import Model, keys, linear
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.formulations.models import active_links
from d2dopt.radio.spread import unnumbered
from d2dopt.solvers.max_links.accept import all_fit
from d2dopt.solvers.max_links.infeasibility import smallest_clash
from d2dopt.solvers.options import Budget

_ORDERS_TRIED = 12


def cut_infeasible_sets(problem: MaxLinks, model: Model) -> int:
    """Forbid sets of links that are on in a solved Pyomo model but cannot be on together.

    With power control, `pyomo_model` holds no powers and allows more than the problem does. Solve it and call this
    function in turn, until it returns 0: the model's answer is then feasible, and so optimal. Each row that it adds to
    ``model.cuts`` is for a minimal infeasible set ``S``, and says that ``sum of x[e] over S <= len(S) - 1``.

    Parameters
    ----------
    problem : MaxLinks
        The problem that the model was written for.
    model : pyomo.environ.ConcreteModel
        A model from `pyomo_model`, whose variables hold a solution.

    Returns
    -------
    int
        The number of rows added, which is 0 if and only if the links that are on are feasible.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> gain = [[1, 0.06, 0.06], [0.06, 1, 0.06], [0.06, 0.06, 1]]  # Any two links fit, but not all three.
    >>> problem = d2d.MaxLinks(d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=-90), power_control=True)
    >>> model = d2d.pyomo_model(problem)
    >>> model.x.set_values(dict.fromkeys(model.x, 1))  # As a solver would.
    >>> d2d.cut_infeasible_sets(problem, model)
    1
    """
    problem = checks.instance("problem", problem, MaxLinks).spread
    on = problem.locate(unnumbered(problem.network, active_links(model), "model"))
    if (on < 0).any():
        raise ValueError("model was not written for this problem: it has links on that are not candidates")
    return 0 if all_fit(problem, on) else cut_clashes(problem, model, on, Budget())


def cut_clashes(problem: MaxLinks, model: Model, on: np.ndarray, budget: Budget) -> int:
    """Add a row for each of a few smallest clashes among the candidates `on`, which must hold one."""
    clashes, rng = set(), np.random.default_rng(len(model.cuts))
    for _ in range(_ORDERS_TRIED if problem.power_control else 1):
        budget.require_time()
        clashes.add(tuple(smallest_clash(problem, on).tolist()))
        on = rng.permutation(on)
    for clash in sorted(clashes):
        variables = [model.x[link] for link in keys(problem, problem.terms.links[list(clash)])]
        model.cuts.add(linear(np.ones(len(clash)), variables) <= len(clash) - 1)
    return len(clashes)
