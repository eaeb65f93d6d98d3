"""What the `MaxLinks` models share: random cells, solver-computed labels, and turning scores into a schedule."""

from collections.abc import Callable, Iterator

import numpy as np
from tqdm import tqdm

from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.learned.inputs import at_full_power
from d2dopt.learned.training_set import Data, Plan, entries, log_uniform
from d2dopt.radio.channels import PowerLaw
from d2dopt.radio.scenarios import random_cell, random_pairs
from d2dopt.solvers.max_links.accept import accept_after_required
from d2dopt.solvers.max_links.decode import decode
from d2dopt.solvers.options import Budget
from d2dopt.solvers.solve import solve

Labelled = tuple[MaxLinks, np.ndarray]

LABEL_WORK = 0.03
SHORTFALL = "shortfall {:.2%}"


def labelled(data: Data | None, plan: Plan, draw: Callable[[], MaxLinks]) -> Iterator[Labelled]:
    """Each given or drawn problem that has a link to schedule, with its label as positions among its candidates."""
    if data is None:
        data = (draw() for _ in tqdm(range(plan.examples), "labelling", unit="problem", disable=None))
    for problem, label in entries(data, MaxLinks):
        at_full_power(problem, "a learned model")
        if len(problem.candidates) and label is None:
            label = solve(problem, work_limit=LABEL_WORK).solution
        if len(problem.candidates) and label is not None:
            chosen, repairs = decode(problem, label, "a label")
            if repairs:
                raise ValueError(f"a label in data is not a feasible schedule of its problem: {repairs[0]}")
            if problem.terms.weight[chosen].any():
                yield problem, chosen


def shortfall(predict: Callable[[list[MaxLinks]], list[np.ndarray]], held_out: list[Labelled]) -> float:
    """The share of the labels' weight that a model's schedules miss."""
    problems = [problem for problem, _ in held_out]
    found = zip(problems, map(accepted, problems, predict(problems)), strict=True)
    ours, best = (sum(problem.terms.weight[chosen].sum() for problem, chosen in each) for each in (found, held_out))
    return float(1 - ours / best)


def accepted(problem: MaxLinks, scores: np.ndarray, budget: Budget | None = None) -> np.ndarray:
    """The positions of the candidates that fit, when taken in the order of their scores."""
    return accept_after_required(problem, np.argsort(-scores, kind="stable"), budget)


def mixed_cell(rng: np.random.Generator) -> MaxLinks:
    kind, devices = rng.random(), log_uniform(rng, 80, 320)
    if kind < 0.3:
        return MaxLinks(random_cell(devices, rng))
    if kind < 0.55:  # The cellular user's headroom binds first, as it does in a large cell.
        return MaxLinks(random_cell(int(rng.integers(200, 321)), rng), cellular_sinr_db=rng.uniform(10, 20))
    sinr_db, exponent = rng.uniform(0, 20), rng.uniform(2.5, 4)
    if kind < 0.9:
        # A link's range moves with the threshold. Moving the devices' power with it keeps the candidates as many.
        power_dbm = sinr_db - 10 * (exponent - 3)
        users = int(rng.integers(4))
        network = random_cell(
            min(devices, 220), rng, cellular_users=users, channel=PowerLaw(exponent), power_dbm=power_dbm
        )
        shape: tuple[int, ...] = (network.devices, network.devices)
    else:
        network = random_pairs(links := log_uniform(rng, 30, 200), rng)
        shape = (links,)
    weights = rng.lognormal(0, rng.random(), shape) if rng.random() < 0.6 else None
    return MaxLinks(network, sinr_db, weights=weights)
