"""The MaxL paper's deep belief network: one score per sender, for a fixed number of devices."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from d2dopt import checks, interrupts
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.learned import rbm, schedules
from d2dopt.learned.inputs import groups, problems_of_kind, seeded
from d2dopt.learned.training_set import Data, Plan, TrainingSet, checksum, hold_out
from d2dopt.radio.paths import distances
from d2dopt.radio.scenarios import random_cell
from d2dopt.solvers.max_links.attempt import affordable
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal

MAX_DBN_DEVICES = 1_000

_FEATURES = 6
_FEW_CANDIDATES = 4_000  # Accepting these takes no time worth limiting.


class Encoding(NamedTuple):
    visible: np.ndarray  # The input layer, between 0 and 1.
    slot: np.ndarray  # Which output scores each device.


class DBN(nn.Module):
    """The MaxL paper's deep belief network: a `MaxLinks` method for networks of one number of devices.

    It is a stack of sigmoid layers, which `train` first fits one by one as restricted Boltzmann machines and then
    tunes on solver-computed schedules. There is one output for each device: its chance of sending in the best
    schedule. A device's candidate links take that score, the stronger first. Pass the model to `solve` as its method.

    Parameters
    ----------
    devices : int, default 100
        The number of devices in every network that it will see, from 2 to 1,000.
    hidden : sequence of int, default (60, 60)
        The sizes of the hidden layers. The paper's are ``(60, 60)`` and ``(40, 40, 40)``.
    inputs : {"features", "distances"}, default "features"
        With ``"features"``, the senders are sorted by the interference that their strongest link causes and suffers,
        and each has six numbers about that link. ``"distances"`` is the paper's input: a ``devices + 1`` square matrix,
        in the devices' own order, of the candidates' lengths and the distances to the cellular user.
    seed : int, default 0
        Fixes the random starting weights.

    Attributes
    ----------
    settings : dict
        The arguments that fix the model's shape.
    record : dict
        What it was trained on, the training options and the validation history. It is empty until it is trained.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> from d2dopt import learned
    >>> untrained = learned.DBN(devices=30, hidden=(8, 8))
    >>> d2d.solve(d2d.MaxLinks(d2d.random_cell(30, seed=0)), untrained).method
    'dbn'
    """

    __name__ = "dbn"
    default_plan = Plan(steps=5_000, batch_size=128, learning_rate=0.005, examples=40_000, pretrain_steps=500)
    validation_format = schedules.SHORTFALL

    def __init__(
        self, *, devices: int = 100, hidden: Sequence[int] = (60, 60), inputs: str = "features", seed: int = 0
    ):
        super().__init__()
        self.devices = checks.whole("devices", devices, at_least=2, at_most=MAX_DBN_DEVICES)
        widths = [checks.whole("hidden", width, at_least=1, at_most=4096) for width in hidden]
        if inputs not in ("features", "distances"):
            raise ValueError(f"inputs must be 'features' or 'distances', got {inputs!r}")
        self.settings: dict[str, Any] = {"devices": self.devices, "hidden": widths, "inputs": inputs}
        self.record: dict[str, Any] = {}
        visible = _FEATURES * self.devices if inputs == "features" else (self.devices + 1) ** 2
        with seeded(seed):
            self.layers = nn.ModuleList(map(nn.Linear, [visible, *widths], [*widths, self.devices]))

    @property
    def stack(self) -> list[nn.Linear]:
        """The layers, from the input to the output."""
        return cast(list[nn.Linear], list(self.layers))

    def forward(self, problem: MaxLinks) -> np.ndarray:
        """Score a problem's links. Calling the model does this.

        Parameters
        ----------
        problem : MaxLinks
            On a network of exactly `devices` devices.

        Returns
        -------
        ndarray, shape (candidates,)
            For each row of ``problem.candidates``, its sender's chance of being active.

        Raises
        ------
        ValueError
            If the network has another number of devices, or the input is distances and it has no positions.
        """
        return self.predict([problem])[0]

    @interrupts.guarded()
    @torch.inference_mode()
    def predict(self, problems: Iterable[MaxLinks]) -> list[np.ndarray]:
        """Score many problems together, which is faster than one by one.

        Parameters
        ----------
        problems : iterable of MaxLinks
            Each as for `forward`.

        Returns
        -------
        list of ndarray
            The scores of each problem, as from `forward`.
        """
        checked, scores = problems_of_kind(MaxLinks, problems, "the DBN"), []
        for group in groups(checked, [self.devices] * len(checked)):
            encodings = [self.encode(problem) for problem in group]
            chances = self.logits(np.array([encoding.visible for encoding in encodings])).cpu().double().sigmoid()
            for problem, encoding, chance in zip(group, encodings, chances.numpy(), strict=True):
                weakness = np.argsort(np.argsort(problem.terms.sensitivity))
                scores.append(chance[encoding.slot[problem.candidates[:, 0]]] * (1 - 1e-13 * weakness))
        return scores

    def propose(self, problem: MaxLinks, options: Options) -> Proposal:
        """The `Proposal` for `problem` within the limits in `options`. `solve` calls this in place of the model."""
        problem = affordable(problems_of_kind(MaxLinks, [problem], "the DBN")[0], options.budget.part(0.5))
        scores = self(problem)
        if len(scores) <= _FEW_CANDIDATES and not problem.narrowed:
            return Proposal(scores)
        chosen = schedules.accepted(problem, scores, options.budget)
        return Proposal(problem.candidates[chosen], stopped=problem.narrowed or options.budget.exhausted)

    def logits(self, visible: np.ndarray) -> torch.Tensor:
        """A differentiable tensor of shape (rows, devices), for the rows of `visible`, each an input from `encode`."""
        *hidden, last = self.stack
        state = torch.from_numpy(visible).to(last.weight)
        for layer in hidden:
            state = layer(state).sigmoid()
        return last(state)

    def encode(self, problem: MaxLinks) -> Encoding:
        """The input layer for `problem`, and the number of the output that scores each device."""
        if problem.network.devices != self.devices:
            raise ValueError(
                f"this DBN takes networks of exactly {self.devices} devices, got {problem.network.devices}; "
                "train one for that size, or use the graph network, which takes any"
            )
        return _features(problem) if self.settings["inputs"] == "features" else _distance_matrix(problem)

    def training_set(self, data: Data | None, plan: Plan, rng: np.random.Generator) -> TrainingSet:
        """What `train` descends on `data`, or on `plan`'s examples from `rng`: which devices send in the label."""
        held_out: list[schedules.Labelled] = []
        examples = schedules.labelled(data, plan, lambda: MaxLinks(random_cell(self.devices, rng)))
        rows, targets = [], []
        for problem, chosen in hold_out(examples, held_out, 1_000):
            visible, slot = self.encode(problem)
            target = np.full(self.devices, -1, np.int8)  # A device with no candidate link does not count.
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
            logits = self.logits(inputs[batch].toarray())
            target = logits.new_tensor(active[batch])
            return binary_cross_entropy_with_logits(logits[target >= 0], target[target >= 0])

        def pretrain(rng: np.random.Generator) -> None:
            def draw() -> torch.Tensor:
                return self.stack[0].weight.new_tensor(
                    inputs[rng.integers(len(active), size=plan.batch_size)].toarray()
                )

            rbm.pretrain(self.stack[:-1], draw, plan.pretrain_steps)

        drawn = f"random_cell's defaults at {self.devices} devices"
        total = checksum([columns, active])
        return TrainingSet(loss, lambda: schedules.shortfall(self.predict, held_out), total, drawn, pretrain)


def _features(problem: MaxLinks) -> Encoding:
    terms, devices = problem.terms, problem.network.devices
    by_strength = np.argsort(terms.sensitivity, kind="stable")
    senders, first = np.unique(terms.links[by_strength, 0], return_index=True)
    strongest = terms.take(by_strength[first])
    share = np.minimum(problem.shares(strongest, strongest), 1)
    received, given = share.sum(axis=1), share.sum(axis=0)
    conflicts = (np.maximum(share, share.T) == 1).sum(axis=1)
    cellular = problem.cellular_share.max(axis=0, initial=0)[senders]
    order = np.argsort(received + given + cellular * len(senders), kind="stable")
    # The share of its headroom that a link would lose to all the links before it, or they to it.
    ranked = share[order][:, order]
    blocked = np.tril(np.maximum(ranked, ranked.T)).sum(axis=1)
    amounts = np.array([received[order] / 4, given[order] / 4, conflicts[order] / 4, 10 * cellular[order], blocked])
    visible, slot = np.zeros((devices, _FEATURES), np.float32), np.zeros(devices, np.int64)
    visible[: len(order), 0], visible[: len(order), 1:] = 1, (amounts / (1 + amounts)).T
    slot[senders[order]] = np.arange(len(order))
    return Encoding(visible.ravel(), slot)


def _distance_matrix(problem: MaxLinks) -> Encoding:
    network = problem.network
    if network.xy is None:
        raise ValueError("a DBN on distances needs positions, but this network was built from gains")
    senders, receivers = problem.candidates.T
    length = np.hypot(*(network.xy[senders] - network.xy[receivers]).T)
    matrix = np.zeros((network.devices + 1, network.devices + 1), np.float32)
    matrix[senders, receivers] = length / length.max(initial=1e-9)
    if network.cellular.user_xy is not None and len(network.cellular.user_xy):
        to_user = distances(network.cellular.user_xy, network.xy).min(axis=0)
        matrix[:-1, -1] = to_user / to_user.max(initial=1e-9)
    return Encoding(matrix.ravel(), np.arange(network.devices))
