"""The MaxL paper's deep belief network: one score per sender, for a fixed number of devices."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import nn

from d2dopt import checks, interrupts
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.learned.inputs import groups, problems_of_kind, seeded
from d2dopt.radio.paths import distances

MAX_DEVICES = 1_000

_FEATURES = 6


class Encoding(NamedTuple):
    visible: np.ndarray  # The input layer, between 0 and 1.
    slot: np.ndarray  # Which output scores each device.


class DBN(nn.Module):
    """A `MaxLinks` method for networks of exactly `devices` devices.

    It is a stack of sigmoid layers of sizes `hidden` (the paper's are ``(60, 60)`` and ``(40, 40, 40)``), which `train`
    first fits one by one as restricted Boltzmann machines. There is one output per device: its chance of sending in
    the best schedule. Its candidate links take that score, the stronger first.

    With ``inputs="features"`` the senders are sorted by the load of their strongest link, and each has six numbers
    about that link. With ``inputs="distances"`` the input is the paper's: a ``devices + 1`` square matrix, in the
    devices' own order, of the candidates' lengths and the distances to the cellular user.
    """

    __name__ = "dbn"

    def __init__(
        self, *, devices: int = 100, hidden: Sequence[int] = (60, 60), inputs: str = "features", seed: int = 0
    ):
        super().__init__()
        self.devices = checks.whole("devices", devices, at_least=2, at_most=MAX_DEVICES)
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
        return cast(list[nn.Linear], list(self.layers))

    def forward(self, problem: MaxLinks) -> np.ndarray:
        """One score per candidate: its sender's chance of being active."""
        return self.predict([problem])[0]

    @interrupts.guarded()
    @torch.inference_mode()
    def predict(self, problems: Iterable[MaxLinks]) -> list[np.ndarray]:
        """The scores of many problems, computed together."""
        checked, scores = problems_of_kind(MaxLinks, problems, "the DBN"), []
        for group in groups(checked, [self.devices] * len(checked)):
            encodings = [self.encode(problem) for problem in group]
            chances = self.logits(np.array([encoding.visible for encoding in encodings])).cpu().double().sigmoid()
            for problem, encoding, chance in zip(group, encodings, chances.numpy(), strict=True):
                weakness = np.argsort(np.argsort(problem.terms.sensitivity))
                scores.append(chance[encoding.slot[problem.candidates[:, 0]]] * (1 - 1e-13 * weakness))
        return scores

    def logits(self, visible: np.ndarray) -> torch.Tensor:
        """One differentiable logit per output, for each row of inputs."""
        *hidden, last = self.stack
        state = torch.from_numpy(visible).to(last.weight)
        for layer in hidden:
            state = layer(state).sigmoid()
        return last(state)

    def encode(self, problem: MaxLinks) -> Encoding:
        if problem.network.devices != self.devices:
            raise ValueError(
                f"this DBN takes networks of exactly {self.devices} devices, got {problem.network.devices}; "
                "train one for that size, or use the graph network, which takes any"
            )
        return _features(problem) if self.settings["inputs"] == "features" else _distance_matrix(problem)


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
    # The share of its budget that a link would lose to all the links before it, or they to it.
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
    if network.cell.user_xy is not None and len(network.cell.user_xy):
        to_user = distances(network.cell.user_xy, network.xy).min(axis=0)
        matrix[:-1, -1] = to_user / to_user.max(initial=1e-9)
    return Encoding(matrix.ravel(), np.arange(network.devices))
