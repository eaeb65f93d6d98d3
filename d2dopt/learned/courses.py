"""How each model is taught: its loss on a random batch, and its score on held-out problems."""

import dataclasses
import statistics
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from scipy import sparse
from torch.nn.functional import binary_cross_entropy_with_logits

from d2dopt.formulations.max_links import MaxLinks
from d2dopt.formulations.min_age import MinAge
from d2dopt.learned import examples
from d2dopt.learned.dbn import DBN
from d2dopt.learned.gnn import SHORTLIST, GraphNetwork, weight_scheduled
from d2dopt.learned.graph import Remainder
from d2dopt.learned.objective import age_objective
from d2dopt.learned.spatial import SpatialScheduler
from d2dopt.solvers.solve import solve

Example = TypeVar("Example")
Labelled = tuple[MaxLinks, np.ndarray]

_HOLD_OUT_EVERY = 10


class Course(NamedTuple):
    loss: Callable[[np.random.Generator, int], torch.Tensor]  # Of a random batch of that size.
    validate: Callable[[], float]  # Lower is better.
    checksum: int  # Of the examples, so that a checkpoint resumes only on the same ones.
    inputs: Callable[[np.random.Generator, int], np.ndarray] | None = None  # A batch to pretrain on.


def teach_dbn(model: DBN, data: examples.Data) -> Course:
    """Predict which devices send in the label. Those with no candidate link do not count."""
    held_out: list[Labelled] = []
    rows, targets = [], []
    for problem, chosen in _hold_out(examples.labelled(data), held_out, 1_000):
        visible, slot = model.encode(problem)
        target = np.full(model.devices, -1, np.int8)
        target[slot[problem.candidates[:, 0]]] = 0
        target[slot[problem.candidates[chosen, 0]]] = 1
        rows.append((np.flatnonzero(visible).astype(np.int32), visible[visible > 0]))
        targets.append(target)
    columns, values = map(np.concatenate, zip(*rows, strict=True))
    starts = np.cumsum([0, *(len(row[0]) for row in rows)])
    inputs = sparse.csr_array((values, columns, starts), shape=(len(rows), len(visible)))
    active = np.array(targets)

    def loss(rng: np.random.Generator, size: int) -> torch.Tensor:
        batch = rng.integers(len(active), size=size)
        logits = model.logits(inputs[batch].toarray())
        target = logits.new_tensor(active[batch])
        return binary_cross_entropy_with_logits(logits[target >= 0], target[target >= 0])

    return Course(
        loss,
        lambda: _shortfall(model, held_out),
        _checksum([columns, active]),
        lambda rng, size: inputs[rng.integers(len(active), size=size)].toarray(),
    )


def teach_gnn(model: GraphNetwork, data: examples.Data) -> Course:
    """With a random part of the label accepted, predict the rest of it."""
    held_out: list[Labelled] = []
    taught = list(_hold_out(examples.labelled(data), held_out, 200))
    if (most := max(len(problem.candidates) for problem, _ in taught)) > SHORTLIST:
        raise ValueError(f"data must hold problems of at most {SHORTLIST:,} candidates, got one of {most:,}")

    def loss(rng: np.random.Generator, size: int) -> torch.Tensor:
        graphs, targets = [], []
        for number in rng.integers(len(taught), size=size):
            problem, chosen = taught[number]
            remainder = Remainder(problem, np.arange(len(problem.candidates)))
            remainder.accept(rng.permutation(chosen)[: int(len(chosen) * rng.random() ** 2)])
            graphs.append(remainder.graph())
            targets.append(np.isin(remainder.offered, chosen, kind="table"))
        logits = torch.cat(model.logits(graphs))
        return binary_cross_entropy_with_logits(logits, logits.new_tensor(np.concatenate(targets)))

    return Course(loss, lambda: _shortfall(model, held_out), _checksum(chosen for _, chosen in taught))


def teach_spatial(model: SpatialScheduler, data: examples.Data | None, rng: np.random.Generator) -> Course:
    """Descend the logarithm of the objective itself. Without `data`, every batch is of new layouts."""
    held_out = [examples.layout(rng) for _ in range(0 if data is not None else 100)]
    given = (problem for problem, _ in examples.entries(data, MinAge)) if data is not None else None
    taught = list(_hold_out(given, held_out, 100)) if given else []

    def draw(rng: np.random.Generator) -> MinAge:
        # A copy, or every problem would keep its dense matrix.
        return dataclasses.replace(taught[rng.integers(len(taught))]) if taught else examples.layout(rng)

    def loss(rng: np.random.Generator, size: int) -> torch.Tensor:
        problems = [draw(rng) for _ in range(size)]
        return age_objective(problems, model.probabilities(problems), log=True).mean()

    def validate() -> float:
        return statistics.geometric_mean(solve(problem, model).objective or 0 for problem in held_out)

    return Course(loss, validate, _checksum(problem.clear.astype(np.float32) for problem in taught))


def _hold_out(stream: Iterable[Example], held_out: list[Example], most: int) -> Iterator[Example]:
    """Move every tenth example to `held_out`, up to `most`, and pass the others on."""
    count = 0
    for count, example in enumerate(stream, start=1):
        if count % _HOLD_OUT_EVERY == 1 and len(held_out) < most:
            held_out.append(example)
        else:
            yield example
    if count < 2:
        raise ValueError(f"data must hold at least 2 problems that have a link to schedule, got {count}")


def _shortfall(model: DBN | GraphNetwork, held_out: list[Labelled]) -> float:
    """The share of the labels' weight that the model's schedules miss."""
    problems = [problem for problem, _ in held_out]
    found = sum(map(weight_scheduled, problems, model.predict(problems)))
    return float(1 - found / sum(problem.terms.weight[chosen].sum() for problem, chosen in held_out))


def _checksum(arrays: Iterable[Any]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(array, checksum)
    return checksum
