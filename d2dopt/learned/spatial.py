"""The AoI paper's spatial scheduler: access probabilities from positions alone."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from d2dopt import checks, interrupts
from d2dopt.compiled import kernel
from d2dopt.formulations.min_age import MinAge
from d2dopt.learned.inputs import groups, problems_of_kind, seeded

FILTER = 15
LEAST_AGE_WEIGHT = 1e-5
LEAST_ARRIVAL_RATE = 0.01
MAX_NEIGHBOURS = 50_000_000

_REACH = 3 * (FILTER // 2)  # In cells, of the three filters in a row.
_SPAN = 2 * _REACH + 1
_FILTER_PACE = 3.0  # The filters have further to go than the layers' weights, so their steps are scaled up.
_LOGIT_LIMIT = 12.0  # Keeps every probability above zero, and so every age finite.


class Layouts(NamedTuple):
    """The links of several problems, end to end, and each pair of a receiver and another link's sender in its reach."""

    fixed: torch.Tensor  # [3, link]: the features that no round changes.
    victim: torch.Tensor
    culprit: torch.Tensor
    offset: torch.Tensor  # From the receiver's cell to the sender's, as a position in a flattened composed filter.


class SpatialScheduler(nn.Module):
    """A `MinAge` method that reads positions and the problem's settings, and no gains.

    Senders and receivers are counted on two grids of `cell_m` cells (125 x 125 over the paper's 500 m), weighted by
    their probabilities. Three 15 x 15 convolutions in a row run over both. Each link reads the three sender maps at
    its receiver and the three receiver maps at its sender, less its own part. With its last probability, its length,
    the arrival rate and the age weight, these ten features pass through two hidden layers to its next probability.
    That repeats for `rounds`, from probability 1.

    The convolutions are linear, so they are composed into three filters and evaluated only where a link reads them.
    The grid therefore has no edge, and a layout may be of any extent.
    """

    __name__ = "spatial"

    def __init__(self, *, rounds: int = 8, hidden: Sequence[int] = (30, 30), cell_m: float = 4.0, seed: int = 0):
        super().__init__()
        self.rounds = checks.whole("rounds", rounds, at_least=1, at_most=100)
        self.cell_m = checks.number("cell_m", cell_m, at_least=1e-3)
        widths = [checks.whole("hidden", width, at_least=1, at_most=4096) for width in hidden]
        self.settings: dict[str, Any] = {"rounds": self.rounds, "hidden": widths, "cell_m": self.cell_m}
        self.record: dict[str, Any] = {}
        # Logarithms, since a neighbour can only add to a map. The first filter starts peaked and the others flat.
        squares = np.square(np.arange(FILTER) - FILTER // 2)
        start = np.full((3, FILTER, FILTER), math.log(0.01))
        start[0] = np.log(10 / (1 + squares + squares[:, None]))
        self.log_filters = nn.Parameter(torch.tensor(start / _FILTER_PACE, dtype=torch.float32))
        with seeded(seed):
            self.layers = nn.ModuleList(map(nn.Linear, [10, *widths], [*widths, 1]))

    def forward(self, problem: MinAge) -> np.ndarray:
        """One access probability per link."""
        return self.predict([problem])[0]

    @interrupts.guarded()
    @torch.inference_mode()
    def predict(self, problems: Iterable[MinAge]) -> list[np.ndarray]:
        """The probabilities of many problems, of any sizes, computed together."""
        checked = problems_of_kind(MinAge, problems, "the spatial scheduler")
        sizes = [len(problem.links) for problem in checked]
        rows = [row for group in groups(checked, sizes) for row in self.probabilities(group)]
        return [row.cpu().double().numpy() * problem.useful for problem, row in zip(checked, rows, strict=True)]

    def probabilities(self, problems: Sequence[MinAge]) -> tuple[torch.Tensor, ...]:
        """One differentiable tensor per problem."""
        layouts = self.layouts(problems)
        couplings = self.couplings(layouts)
        probability = layouts.fixed.new_ones(layouts.fixed.shape[1])
        for _ in range(self.rounds):
            maps = read_maps(layouts, couplings, probability)
            state = torch.cat([torch.log(maps + 0.02) / 2, probability.log()[None] / 2 + 1, layouts.fixed]).T
            for layer in self.layers[:-1]:
                state = layer(state).relu()
            logit = 3 * self.layers[-1](state)[:, 0] - 2
            probability = torch.sigmoid(_LOGIT_LIMIT * torch.tanh(logit / _LOGIT_LIMIT))
        return probability.split([len(problem.links) for problem in problems])

    def filters(self) -> torch.Tensor:
        """The three 15 x 15 filters. No direction is special, so each is averaged over the square's symmetries."""
        total = self.log_filters + self.log_filters.mT
        total = total + total.flip(1)
        return torch.exp((total + total.flip(2)) * (_FILTER_PACE / 8))

    def couplings(self, layouts: Layouts) -> torch.Tensor:
        """``[3, pair]``: what each end of a pair adds to the three maps at the other, per unit of probability."""
        # Convolving is multiplying spectra. Each longer product starts further from the centre, which roll corrects.
        # They are tiny, so they stay on the CPU: not every device has complex numbers.
        spectra = torch.fft.rfft2(self.filters().cpu(), s=(_SPAN, _SPAN))
        products = [spectra[0], spectra[0] * spectra[1], spectra[0] * spectra[1] * spectra[2]]
        shifts = [2 * (FILTER // 2), FILTER // 2, 0]
        composed = torch.fft.irfft2(torch.stack(products), s=(_SPAN, _SPAN)).clamp(min=0)
        flat = torch.stack([each.roll((by, by), (0, 1)).flatten() for each, by in zip(composed, shifts, strict=True)])
        return flat.to(self.log_filters).gather(1, layouts.offset.expand(3, -1))

    def layouts(self, problems: Sequence[MinAge]) -> Layouts:
        fixed, pairs, first = [], [], 0
        for problem in problems:
            if problem.network.xy is None:
                raise ValueError("the spatial scheduler needs positions, but this network was built from gains")
            senders, receivers = problem.network.xy[problem.links.T] / self.cell_m
            features = np.empty((3, len(senders)))
            # In free space, a link that needs 6 dB more is as fragile as one twice as long.
            length = np.hypot(*(senders - receivers).T) * 10 ** (np.asarray(problem.sinr_db, float) / 20)
            features[0] = np.log(length.clip(0.25, 100)) - 2
            features[1] = 1 + math.log10(max(problem.arrival_rate, LEAST_ARRIVAL_RATE)) * 1.5
            features[2] = 4 * (1 + math.log10(max(problem.age_weight, LEAST_AGE_WEIGHT)) / 5) - 3
            fixed.append(features)
            pairs.append(_neighbours(np.floor(senders), np.floor(receivers), first))
            first += len(senders)
        like = self.log_filters
        return Layouts(like.new_tensor(np.hstack(fixed)), *torch.from_numpy(np.hstack(pairs)).to(like.device))


def read_maps(layouts: Layouts, couplings: torch.Tensor, probability: torch.Tensor) -> torch.Tensor:
    """``[6, link]``: the sender maps at each link's receiver, then the receiver maps at its sender."""
    blank = probability.new_zeros(3, len(probability))
    heard = blank.scatter_add(1, layouts.victim.expand(3, -1), couplings * probability.gather(0, layouts.culprit))
    harmed = blank.scatter_add(1, layouts.culprit.expand(3, -1), couplings * probability.gather(0, layouts.victim))
    return torch.cat([heard, harmed])


def _neighbours(senders: np.ndarray, receivers: np.ndarray, first: int) -> np.ndarray:
    """Rows of victim, culprit and offset, from the cells of links that are numbered from `first`."""
    order = np.argsort(senders[:, 0], kind="stable")
    x, y = senders[order].T.copy()
    strips = np.searchsorted(x, receivers[:, :1] + [-_REACH, _REACH + 1])
    count = _list_neighbours(x, y, order, receivers, strips, first, np.empty((3, 0), np.int64))
    if count > MAX_NEIGHBOURS:
        raise ValueError(f"the layout is too dense for the spatial scheduler: over {MAX_NEIGHBOURS:,} neighbours")
    pairs = np.empty((3, count), np.int64)
    _list_neighbours(x, y, order, receivers, strips, first, pairs)
    return pairs


@kernel
def _list_neighbours(
    x: np.ndarray,
    y: np.ndarray,
    order: np.ndarray,
    receivers: np.ndarray,
    strips: np.ndarray,
    first: int,
    out: np.ndarray,
) -> int:
    """Count the pairs, and write as many as `out` holds. Each receiver looks only at its strip of sorted senders."""
    count = 0
    for victim in range(len(receivers)):
        for k in range(strips[victim, 0], strips[victim, 1]):
            across, along = x[k] - receivers[victim, 0], y[k] - receivers[victim, 1]
            if count < out.shape[1]:
                out[0, count], out[1, count] = first + victim, first + order[k]
                out[2, count] = (across + _REACH) * _SPAN + along + _REACH
            count += (abs(along) <= _REACH) & (order[k] != victim)
        if count > MAX_NEIGHBOURS:
            break
    return count
