"""A graph network that builds a MaxLinks schedule from the interference graph."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from d2dopt import checks, interrupts
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.learned.graph import EDGE_KINDS, FEATURES, Graph, Remainder, lightest_first
from d2dopt.learned.inputs import groups, problems_of_kind, seeded
from d2dopt.solvers.max_links.verify import decode

WINDOW = 1_500
SHORTLIST = 4_000

_LINKS_PER_ACCEPTANCE = 50
_LOUDEST = 20  # Lets a cellular user make itself heard by links that each take a hundredth of its budget.


class GraphNetwork(nn.Module):
    """A `MaxLinks` method for any size, weights and gains, since it sees only shares of interference budgets.

    In each of `layers` rounds, every node sends `channels` positive numbers along each kind of edge of the
    `Graph`, and updates its `width` numbers from the logarithms of the sums that reach it. The result is each link's
    chance of belonging to the best completion of the schedule so far. The likeliest links are accepted, and the graph
    of what remains is scored again, until no link fits.

    The graph holds at most `WINDOW` links at a time, the lightest that still fit. Candidates past the lightest
    `SHORTLIST` are not scored, and follow in order of load; where that order alone does better, it is returned.
    """

    __name__ = "gnn"

    def __init__(self, *, layers: int = 6, width: int = 32, channels: int = 8, seed: int = 0):
        super().__init__()
        sizes = {"layers": layers, "width": width, "channels": channels}
        self.settings = {name: checks.whole(name, size, at_least=1, at_most=512) for name, size in sizes.items()}
        self.record: dict[str, Any] = {}
        with seeded(seed):
            self.embed = nn.Linear(FEATURES, width)
            self.layers = nn.ModuleList(_Layer(width, channels) for _ in range(layers))
            self.read = nn.Linear(width, 1)

    def forward(self, problem: MaxLinks, *, rescore: bool = True) -> np.ndarray:
        """One score per candidate, above one half for the links that the network would switch on.

        With ``rescore=False`` the graph is scored once, which is faster and finds fewer links.
        """
        return self.predict([problem], rescore=rescore)[0]

    @interrupts.guarded()
    @torch.inference_mode()
    def predict(self, problems: Iterable[MaxLinks], *, rescore: bool = True) -> list[np.ndarray]:
        """The scores of many problems, of any sizes, computed together."""
        checked = problems_of_kind(MaxLinks, problems, "the graph network")
        sizes = [len(problem.candidates) for problem in checked]
        return [scores for group in groups(checked, sizes) for scores in self._scores(group, rescore)]

    def logits(self, graphs: Sequence[Graph]) -> list[torch.Tensor]:
        """For each graph, one differentiable logit per offered link."""
        like = self.read.weight
        edges = [torch.from_numpy(graph.edges).to(like) for graph in graphs]
        state = self.embed(torch.from_numpy(np.concatenate([graph.features for graph in graphs])).to(like))
        for layer in self.layers:
            state = layer(state, edges)
        rows = self.read(state)[:, 0].split([len(graph.features) for graph in graphs])
        return [row[: graph.offered] for row, graph in zip(rows, graphs, strict=True)]

    def _scores(self, problems: list[MaxLinks], rescore: bool) -> list[np.ndarray]:
        drafts = [_Draft(problem) for problem in problems]
        unfinished = drafts
        while unfinished := [draft for draft in unfinished if len(draft.remainder.offered)]:
            logits = self.logits([draft.remainder.graph(WINDOW) for draft in unfinished])
            for draft, row in zip(unfinished, logits, strict=True):
                draft.hear(row.cpu().double().sigmoid().numpy(), rescore)
            if not rescore:
                break
        return [draft.scores() for draft in drafts]


class _Layer(nn.Module):
    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.send = nn.Linear(width, EDGE_KINDS * channels)
        self.mix = nn.Linear(width + EDGE_KINDS * channels, 2 * width)
        self.update = nn.Linear(2 * width, width)

    def forward(self, state: torch.Tensor, edges: list[torch.Tensor]) -> torch.Tensor:
        sent = _LOUDEST * (self.send(state) - 3).sigmoid().view(len(state), EDGE_KINDS, -1).transpose(0, 1)
        by_graph = sent.split([each.shape[1] for each in edges], dim=1)
        sums = torch.cat(list(map(torch.bmm, edges, by_graph)), dim=1).transpose(0, 1).flatten(1)
        return state + self.update(self.mix(torch.cat([state, torch.log(sums + 0.05)], dim=1)).relu())


class _Draft:
    """One problem's schedule in the making."""

    def __init__(self, problem: MaxLinks) -> None:
        count, required = len(problem.candidates), problem.locate(problem.required_links)
        required = required[required >= 0]
        order = lightest_first(problem) if count > WINDOW else np.arange(count)
        if len(required):
            order = np.concatenate([required, order[~np.isin(order, required)]])
        self.problem, self.among, self.by_load = problem, order[:SHORTLIST], np.empty(count)
        self.by_load[order] = -np.arange(count)
        self.chance = self.by_load.copy()
        self.remainder = Remainder(problem, self.among)
        self.remainder.accept(np.arange(len(self.among))[: len(required)])

    def hear(self, chance: np.ndarray, accept: bool) -> None:
        offered = self.remainder.offered[: len(chance)]
        if accept:
            # Where many links are still to come, a few at a time lose little and save most of the passes.
            self.remainder.accept(offered[np.argsort(-chance)[: 1 + int(chance.sum() / _LINKS_PER_ACCEPTANCE)]])
        else:
            self.chance[self.among[offered]] = chance

    def scores(self) -> np.ndarray:
        accepted = self.among[self.remainder.accepted]
        self.chance[accepted] = 1 + np.arange(len(accepted), 0, -1)
        if len(self.chance) <= SHORTLIST:
            return self.chance
        # So far from its training, the network can spend a cellular user's budget on the wrong links.
        return max(self.chance, self.by_load, key=lambda scores: weight_scheduled(self.problem, scores))


def weight_scheduled(problem: MaxLinks, scores: np.ndarray) -> float:
    return problem.terms.weight[decode(problem, scores, "the model's scores")[0]].sum()
