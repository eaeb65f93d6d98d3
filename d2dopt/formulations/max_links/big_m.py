"""MaxLinks as a big-M mixed-integer program in Pyomo.

Written in watts, as the paper prints it, the coefficients lie under a solver's tolerances and its answers break the
SINR constraints. Here each row is divided by its headroom, so coefficients are shares of 1.

With power control, rows in the powers would fail likewise. So the model stays in binaries, and is only a relaxation.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from d2dopt.formulations.max_links.conflicts import conflicts, covering_cliques
from d2dopt.formulations.max_links.power import coupled
from d2dopt.formulations.max_links.problem import CONFLICT, MaxLinks, Terms

MAX_MODEL_ENTRIES = 10_000_000

Model = Any  # Pyomo builds a model's attributes at run time.


def whole_model(problem: MaxLinks, strengthen: bool) -> Model:
    if not problem.cellular_users_work.all() or (problem.locate(problem.required_links) < 0).any():
        raise ValueError("the problem is infeasible before any link is chosen; solve(problem).infeasibility says why")
    return build_model(problem, problem.terms, strengthen)


def model_entries(problem: MaxLinks, terms: Terms) -> int:
    """About how many coefficients the SINR rows of these links hold. Refuses a model that is too large."""
    entries = len(terms.links) * len(terms.links if problem.power_control else np.unique(terms.links[:, 0]))
    if entries > MAX_MODEL_ENTRIES:
        raise ValueError(
            f"the MILP would have {entries:,} coefficients, over the limit of {MAX_MODEL_ENTRIES:,}; "
            "the method 'auto' handles problems of this size"
        )
    return entries


def build_model(
    problem: MaxLinks, terms: Terms, strengthen: bool, each_row: Callable[[], None] = lambda: None
) -> Model:
    """The model over the links of `terms`, with their weights. `each_row` may raise, to stop the work."""
    import pyomo.environ as pyo

    model_entries(problem, terms)
    links = [(sender, receiver) for sender, receiver in terms.links.tolist()]
    senders = np.array(list(dict.fromkeys(sender for sender, _ in links)), dtype=np.int64)
    model = pyo.ConcreteModel("MaxLinks")
    model.x, model.y = pyo.Var(links, domain=pyo.Binary), pyo.Var(senders.tolist(), domain=pyo.Binary)
    x, y = (np.fromiter(variables.values(), dtype=object, count=len(variables)) for variables in (model.x, model.y))
    model.objective = pyo.Objective(expr=linear(terms.weight, x), sense=pyo.maximize)
    for sender, receiver in problem.required_links.tolist():
        model.x[sender, receiver].setlb(1)

    sent, touching = defaultdict(list), defaultdict(list)
    for (sender, receiver), variable in zip(links, x, strict=True):
        sent[sender].append(variable)
        touching[sender].append(variable)
        touching[receiver].append(variable)
    model.sends = pyo.Constraint(list(sent), rule=lambda _, device: sum(sent[device]) == model.y[device])
    model.one_link = pyo.Constraint(list(touching), rule=lambda _, device: sum(touching[device]) <= 1)
    model.cuts = pyo.ConstraintList()
    if problem.power_control:  # A sender's power depends on its link, so the rows are over links.
        system, y = coupled(problem, terms), x
        share, cellular = system.affectance_t().T, system.cellular * system.floor
    else:
        share, cellular = (
            np.minimum(problem.sender_shares(terms, senders), CONFLICT),
            problem.cellular_share[:, senders],
        )
        share[(senders == terms.links[:, :1]) | (senders == terms.links[:, 1:])] = 0.0
    binding = np.flatnonzero(cellular.sum(axis=1) > 1).tolist()
    model.cellular = pyo.Constraint(binding, rule=lambda _, user: linear(cellular[user], y) <= 1)

    # While a link is off its own devices are not in its row, so all the rest is the most that it can hear.
    if strengthen:
        share[share > 1] = 0.0
        model.cliques = pyo.ConstraintList()
        for clique in covering_cliques(conflicts(problem, terms)):
            each_row()
            model.cliques.add(linear(np.ones(len(clique)), x[clique]) <= 1)
    big_m = share.sum(axis=1) - 1
    model.sinr = pyo.Constraint(links)
    for link in np.flatnonzero(big_m > 0).tolist():
        each_row()
        heard = np.flatnonzero(share[link])
        model.sinr[links[link]] = linear([*share[link, heard], big_m[link]], [*y[heard], x[link]]) <= 1 + big_m[link]
    return model


def linear(coefficients: Sequence[float] | np.ndarray, variables: Sequence[Any] | np.ndarray) -> Any:
    """The sum of the products, built without Pyomo's operator overloading, which is several times slower."""
    from pyomo.core.expr import LinearExpression, MonomialTermExpression

    terms = zip(np.asarray(coefficients).tolist(), variables, strict=True)
    return LinearExpression(list(map(MonomialTermExpression, terms)))
