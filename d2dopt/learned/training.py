"""The training loop: seeded, validated, and resumable from a checkpoint."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from tqdm import tqdm

from d2dopt import checks, interrupts
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.learned import courses, rbm, storage
from d2dopt.learned.dbn import DBN
from d2dopt.learned.examples import CELLS, LAYOUTS, MIXED_CELLS, Data, described, mixed_cell
from d2dopt.learned.gnn import GraphNetwork
from d2dopt.learned.inputs import seeded, usable_device
from d2dopt.learned.spatial import SpatialScheduler
from d2dopt.radio.scenarios import random_cell

Model = TypeVar("Model", bound=storage.Model)

_VALIDATIONS = 10
_CHECKPOINT_SECONDS = 20
_WARM_UP = 0.02
_LONGEST_GRADIENT = 0.3
_EXAMPLES, _PRETRAINING, _STEPS = range(3)  # Streams of random numbers, none of which any plain seed gives.


class Plan(NamedTuple):
    steps: int
    batch_size: int
    learning_rate: float
    examples: int = 0
    pretrain_steps: int = 0


DEFAULT_PLANS = {
    "dbn": Plan(steps=5_000, batch_size=128, learning_rate=0.005, examples=40_000, pretrain_steps=500),
    "gnn": Plan(steps=20_000, batch_size=8, learning_rate=0.003, examples=20_000),
    "spatial": Plan(steps=15_000, batch_size=4, learning_rate=0.01),
}


@interrupts.guarded()
def train(
    model: Model,
    data: Data | None = None,
    *,
    steps: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    examples: int | None = None,
    pretrain_steps: int | None = None,
    seed: int = 0,
    device: str | torch.device = "cpu",
    checkpoint: storage.File | None = None,
    on_validation: Callable[[dict[str, float]], object] | None = None,
) -> Model:
    """Train `model` in place with Adam, and return it with the weights that did best on held-out problems.

    data: a dataset's folder, or problems, or (problem, label) pairs. `MaxLinks` problems without a label get one from
        ``auto``; the spatial scheduler uses none. Without `data` it draws the problems that the shipped model saw.
    steps, batch_size, learning_rate: by default, as in `DEFAULT_PLANS`.
    examples: how many labelled problems to draw where there is no `data`.
    pretrain_steps: of contrastive divergence for each layer of a DBN. It is 0 by default for a trained one.
    checkpoint: a file that is written as training goes. The same call resumes from it, to the same result.
    on_validation: called with each new row of ``model.record["history"]``: the step, the mean loss since the last row
        and the validation score. That is the share of the labels' weight missed, or the geometric mean objective.
    """
    if pretrain_steps is None and getattr(model, "record", None):
        pretrain_steps = 0
    plan = _plan(storage.name_of(model), data, steps, batch_size, learning_rate, examples, pretrain_steps)
    seed = checks.seed(seed)
    model.to(device := usable_device(device))
    # Updating all tensors in one call is faster. Elsewhere torch chooses, as some devices cannot do it.
    together = True if device.type == "cpu" else None
    run = _Run(model, torch.optim.Adam(model.parameters(), betas=(0.9, 0.99), foreach=together), checkpoint)
    recipe = plan._asdict() | {"seed": seed}
    run.resume(recipe)
    course, trained_on = _course(model, data, plan, _stream(seed, _EXAMPLES))
    run.expect({"examples_checksum": course.checksum})
    run.record = {"trained_on": trained_on, **recipe, "examples_checksum": course.checksum, "history": run.history}

    if not run.history:
        _pretrain(model, course, plan, seed)
        run.note(course.validate(), on_validation)
    for step in tqdm(range(run.step, plan.steps), "training", plan.steps, initial=run.step, unit="step", disable=None):
        interrupts.check()
        rate = plan.learning_rate * min((step + 1) / (1 + _WARM_UP * plan.steps), 1 - step / plan.steps)
        run.descend(course.loss(_stream(seed, _STEPS, step), plan.batch_size), rate)
        if run.step * _VALIDATIONS // plan.steps > step * _VALIDATIONS // plan.steps:
            run.note(course.validate(), on_validation)
        elif time.monotonic() > run.saved_at + _CHECKPOINT_SECONDS:
            run.save()
    model.load_state_dict(run.best)
    model.record = run.record
    return model


def _plan(name: str, data: Data | None, *given: float | None) -> Plan:
    default = DEFAULT_PLANS[name]._replace(**({} if data is None else {"examples": 0}))
    values: dict[str, Any] = {}
    for (option, usual), value in zip(default._asdict().items(), given, strict=True):
        if value and not usual:
            raise ValueError(f"{option} must be left out for {name}" + (" with data" if option == "examples" else ""))
        if value is None:
            values[option] = usual
        elif option == "learning_rate":
            values[option] = checks.number(option, value, above=0, at_most=1)
        else:
            values[option] = checks.whole(option, value, at_least=int(option != "pretrain_steps"), at_most=10**9)
    return Plan(**values)


def _stream(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0xD2D, *key)))


def _course(
    model: storage.Model, data: Data | None, plan: Plan, rng: np.random.Generator
) -> tuple[courses.Course, str]:
    """The course, and in words what it is taught on."""
    given = "" if data is None else described(data)
    if isinstance(model, SpatialScheduler):
        return courses.teach_spatial(model, data, rng), LAYOUTS if data is None else given
    drawn = tqdm(range(plan.examples), "labelling", unit="problem", disable=None if data is None else True)
    if isinstance(model, GraphNetwork):
        if data is None:
            data, given = (mixed_cell(rng) for _ in drawn), MIXED_CELLS
        return courses.teach_gnn(model, data), given
    if data is None:
        data, given = (MaxLinks(random_cell(model.devices, rng)) for _ in drawn), CELLS.format(devices=model.devices)
    return courses.teach_dbn(model, data), given


def _pretrain(model: storage.Model, course: courses.Course, plan: Plan, seed: int) -> None:
    if isinstance(model, DBN) and (inputs := course.inputs) and plan.pretrain_steps:
        rng, (*hidden, last) = _stream(seed, _PRETRAINING), model.stack
        with seeded(seed):
            rbm.pretrain(hidden, lambda: last.weight.new_tensor(inputs(rng, plan.batch_size)), plan.pretrain_steps)


@dataclass
class _Run:
    """All that changes as training goes, and so all that a checkpoint holds."""

    model: storage.Model
    optimiser: torch.optim.Optimizer
    checkpoint: storage.File | None
    step: int = 0
    losses: list[float] = field(default_factory=list)  # Since the last validation.
    history: list[dict[str, float]] = field(default_factory=list)
    best: storage.Tensors = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    resumed: dict[str, Any] = field(default_factory=dict)  # The checkpoint's settings.
    saved_at: float = field(default_factory=time.monotonic)

    def descend(self, loss: torch.Tensor, learning_rate: float) -> None:
        self.optimiser.param_groups[0]["lr"] = learning_rate
        self.optimiser.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self.model.parameters(), _LONGEST_GRADIENT).isfinite():
            raise ValueError(f"training diverged at step {self.step + 1}: try a lower learning rate")
        self.optimiser.step()
        self.step += 1
        self.losses.append(loss.item())

    def note(self, validation: float, on_validation: Callable[[dict[str, float]], object] | None) -> None:
        if all(validation <= row["validation"] for row in self.history):
            self.best = {name: tensor.clone() for name, tensor in self.model.state_dict().items()}
        loss = {"loss": float(np.mean(self.losses))} if self.losses else {}
        self.history.append({"step": self.step, **loss, "validation": validation})
        self.losses = []
        self.save()
        if on_validation:
            on_validation(self.history[-1])

    def save(self) -> None:
        if self.checkpoint is not None:
            tensors = {f"weights/{name}": tensor for name, tensor in self.model.state_dict().items()}
            for number, moments in self.optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{name}": tensor for name, tensor in moments.items()}
            progress = {"record": self.record, "step": self.step, "losses": self.losses}
            storage.write(self.checkpoint, self.model, self.best, tensors, **progress)
        self.saved_at = time.monotonic()

    def resume(self, recipe: dict[str, Any]) -> None:
        if self.checkpoint is None or not os.path.exists(self.checkpoint):
            return
        header, self.best, tensors = storage.read(self.checkpoint)
        if not tensors:
            raise ValueError(f"{self.checkpoint} is a finished model, not a checkpoint: choose another file")
        self.resumed = {"model": header["model"], "settings": header["settings"], **header["record"]}
        self.expect({"model": self.model.__name__, "settings": self.model.settings, **recipe})
        parts: dict[str, storage.Tensors] = {}
        for key, tensor in tensors.items():
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = tensor
        self.model.load_state_dict(parts.pop("weights"))
        moments = {int(number): part for number, part in parts.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        self.step, self.losses, self.history = header["step"], header["losses"], header["record"]["history"]

    def expect(self, recipe: dict[str, Any]) -> None:
        for name, value in recipe.items():
            if self.resumed and self.resumed[name] != value:
                raise ValueError(
                    f"{self.checkpoint} is from another run, whose {name} is {self.resumed[name]}, not {value}: "
                    "train as before to resume, or choose another file"
                )
