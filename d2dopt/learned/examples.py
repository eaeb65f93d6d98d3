"""What models are trained on: the user's problems, a dataset, or random ones."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from d2dopt import datasets
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.formulations.min_age import MinAge
from d2dopt.learned.spatial import LEAST_AGE_WEIGHT, LEAST_ARRIVAL_RATE
from d2dopt.radio.channels import PowerLaw
from d2dopt.radio.network import Network
from d2dopt.radio.scenarios import random_cell, random_pairs
from d2dopt.solvers.max_links.verify import decode
from d2dopt.solvers.solve import solve

Data = str | os.PathLike[str] | Iterable[Any]

LABEL_WORK = 0.03

CELLS = "random_cell's defaults at {devices} devices"
MIXED_CELLS = (
    "random_cell with 80 to 320 devices: 30% at the defaults, 25% with cellular thresholds of 10 to 20 dB, and 35% "
    "varied in threshold (0 to 20 dB), path-loss exponent (2.5 to 4), cellular users (0 to 3) and link weights; "
    "and 10% random_pairs with 30 to 200 links"
)
LAYOUTS = (
    f"random_pairs' defaults with 70 to 560 links, arrival rates from {LEAST_ARRIVAL_RATE:g} to 1, age weights from "
    f"{LEAST_AGE_WEIGHT:g} to 1, and a threshold of 0 dB or, in a fifth of them, of -5 to 10 dB"
)


def mixed_cell(rng: np.random.Generator) -> MaxLinks:
    """One of `MIXED_CELLS`."""
    kind, devices = rng.random(), _log_uniform(rng, 80, 320)
    if kind < 0.3:
        return MaxLinks(random_cell(devices, rng))
    if kind < 0.55:  # The cellular user's budget binds first, as it does in a large cell.
        return MaxLinks(random_cell(int(rng.integers(200, 321)), rng), cellular_sinr_db=rng.uniform(10, 20))
    sinr_db, exponent = rng.uniform(0, 20), rng.uniform(2.5, 4)
    if kind < 0.9:
        # A link's range moves with the threshold. Moving the devices' power with it keeps the candidates as many.
        power_dbm = sinr_db - 10 * (exponent - 3)
        users = int(rng.integers(4))
        network: Network = random_cell(
            min(devices, 220), rng, cellular_users=users, channel=PowerLaw(exponent), power_dbm=power_dbm
        )
        shape: tuple[int, ...] = (network.devices, network.devices)
    else:
        network = random_pairs(links := _log_uniform(rng, 30, 200), rng)
        shape = (links,)
    weights = rng.lognormal(0, rng.random(), shape) if rng.random() < 0.6 else None
    return MaxLinks(network, sinr_db, weights=weights)


def layout(rng: np.random.Generator) -> MinAge:
    """One of `LAYOUTS`. Rates and weights of 1 and near it are drawn most."""
    arrival_rate, age_weight = (
        1.0 if rng.random() < at_one else least ** (rng.random() ** 1.5)
        for at_one, least in [(0.5, LEAST_ARRIVAL_RATE), (0.4, LEAST_AGE_WEIGHT)]
    )
    sinr_db = 0.0 if rng.random() < 0.8 else rng.uniform(-5, 10)
    return MinAge(random_pairs(_log_uniform(rng, 70, 560), rng), arrival_rate, age_weight, sinr_db)


def described(data: Data) -> str:
    if isinstance(data, (str, os.PathLike)):
        return f"the training rows of a dataset with the recipe {json.dumps(datasets.load(data).recipe)}"
    return "problems given in Python"


def entries(data: Data, kind: type) -> Iterator[tuple[Any, Any]]:
    """Each problem of `data` with its label, or with ``None``."""
    if isinstance(data, (str, os.PathLike)):
        data = datasets.load(data, "train")
    if not isinstance(data, Iterable):
        raise TypeError(f"data must be a dataset's folder or a list of problems, got {type(data).__name__}")
    for entry in data:
        problem, label = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, None)
        if not isinstance(problem, kind):
            raise TypeError(f"data must hold {kind.__name__} problems for this model, got {type(problem).__name__}")
        yield problem, getattr(label, "solution", label)  # A dataset's label and a `Result` both hold one.


def labelled(data: Data) -> Iterator[tuple[MaxLinks, np.ndarray]]:
    """Each problem that has a link to schedule, with its label as positions among its candidates."""
    for problem, label in entries(data, MaxLinks):
        if len(problem.candidates) and label is None:
            label = solve(problem, work_limit=LABEL_WORK).solution
        if len(problem.candidates) and label is not None:
            chosen, repairs = decode(problem, label, "a label")
            if repairs:
                raise ValueError(f"a label in data is not a feasible schedule of its problem: {repairs[0]}")
            if problem.terms.weight[chosen].any():
                yield problem, chosen


def _log_uniform(rng: np.random.Generator, least: int, most: int) -> int:
    return round(math.exp(rng.uniform(math.log(least), math.log(most))))
