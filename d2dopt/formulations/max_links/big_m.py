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
from d2dopt.radio.spread import numbered

MAX_MODEL_ENTRIES = 10_000_000

Model = Any  # Pyomo builds a model's attributes at run time.


def whole_model(problem: MaxLinks, strengthen: bool) -> Model:
    if not problem.cellular_users_work.all() or (problem.locate(problem.required_links) < 0).any():
        raise ValueError("the problem is infeasible before any link is chosen; solve(problem).infeasibility says why")
    model = build_model(problem.spread, problem.spread.terms, strengthen)
    if problem.network.spectrum:
        import pyomo.environ as pyo

        required = list(map(tuple, problem.required_links.tolist()))
        model.required = pyo.Constraint(required, rule=lambda _, *link: sum(model.x[*link, :]) == 1)
    return model


def keys(problem: MaxLinks, links: np.ndarray) -> list[tuple[int, ...]]:
    """The indices of these links in ``model.x``: (sender, receiver), or on several channels those and the channel."""
    return list(map(tuple, numbered(problem.network, links).tolist()))


def sender_key(link: tuple[int, ...]) -> Any:
    """The index in ``model.y`` of the sender of a link of ``model.x``."""
    return link[::2] if len(link) > 2 else link[0]


def model_entries(problem: MaxLinks, terms: Terms) -> int:
    """About how many coefficients the SINR rows of these links hold. Refuses a model that is too large."""
    entries = len(terms.links) * len(terms.links if problem.power_control else np.unique(terms.links[:, 0]))
    entries += len(terms.links) ** 2 * problem.two_way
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
    links = keys(problem, terms.links)
    sending = dict(zip(map(sender_key, links), terms.links[:, 0].tolist(), strict=True))
    senders = np.array(list(sending.values()), dtype=np.int64)
    model = pyo.ConcreteModel("MaxLinks")
    model.x, model.y = pyo.Var(links, domain=pyo.Binary), pyo.Var(list(sending), domain=pyo.Binary)
    x, y = (np.fromiter(variables.values(), dtype=object, count=len(variables)) for variables in (model.x, model.y))
    model.objective = pyo.Objective(expr=linear(terms.weight, x), sense=pyo.maximize)
    for link in keys(problem, problem.required_links):
        model.x[link].setlb(1)

    sent, touching = defaultdict(list), defaultdict(list)
    for link, variable in zip(links, x, strict=True):
        sent[sender_key(link)].append(variable)
        touching[link[0]].append(variable)
        touching[link[1]].append(variable)
    model.sends = pyo.Constraint(list(sent), rule={key: sum(its) == model.y[key] for key, its in sent.items()})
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
    ways = {"": (share, cellular, y)}
    for back in problem.ways(terms)[1:]:  # These rows are over links, as `y` says who sends but not who answers.
        ways["ack_"] = problem.shares(back, back), problem.cellular_share[:, back.links[:, 0]], x
    if strengthen:
        model.cliques = pyo.ConstraintList()
        for clique in covering_cliques(conflicts(problem, terms)):
            each_row()
            model.cliques.add(linear(np.ones(len(clique)), x[clique]) <= 1)
    for way, (share, cellular, on) in ways.items():
        binding = np.flatnonzero(cellular.sum(axis=1) > 1).tolist()
        model.add_component(f"{way}cellular", users := pyo.Constraint(binding))
        for user in binding:
            users[user] = linear(cellular[user], on) <= 1
        # While a link is off its own devices are not in its row, so all the rest is the most that it can hear.
        if strengthen:
            share[share > 1] = 0.0
        big_m = share.sum(axis=1) - 1
        model.add_component(f"{way}sinr", sinr := pyo.Constraint(links))
        for row in np.flatnonzero(big_m > 0).tolist():
            each_row()
            heard = np.flatnonzero(share[row])
            sinr[links[row]] = linear([*share[row, heard], big_m[row]], [*on[heard], x[row]]) <= 1 + big_m[row]
    return model


def linear(coefficients: Sequence[float] | np.ndarray, variables: Sequence[Any] | np.ndarray) -> Any:
    """The sum of the products, built without Pyomo's operator overloading, which is several times slower."""
    from pyomo.core.expr import LinearExpression, MonomialTermExpression

    terms = zip(np.asarray(coefficients).tolist(), variables, strict=True)
    return LinearExpression(list(map(MonomialTermExpression, terms)))
