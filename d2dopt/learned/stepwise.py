"""The stepwise graph network, which learns from solver-computed schedules to build one link by link."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from d2dopt import checks, interrupts
from d2dopt.compiled import clock
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.learned import schedules
from d2dopt.learned.inputs import groups, problems_of_kind, seeded
from d2dopt.learned.stepwise_graph import EDGE_KINDS, FEATURES, Graph, Remainder, lightest_first
from d2dopt.learned.training_set import Data, Plan, TrainingSet, checksum, hold_out
from d2dopt.solvers.max_links.attempt import affordable
from d2dopt.solvers.options import Budget, Options
from d2dopt.solvers.result import Proposal

WINDOW = 1_500
SHORTLIST = 4_000

_LINKS_PER_ACCEPTANCE = 50
_LOUDEST = 20  # Lets a cellular user make itself heard by links that each take a hundredth of its headroom.
_WORK_PER_SHARE, _WORK_PER_EDGE = 1e-8, 4e-8
_MIXED_CELLS = (
    "random_cell with 80 to 320 devices: 30% at the defaults, 25% with cellular thresholds of 10 to 20 dB, and 35% "
    "varied in threshold (0 to 20 dB), path-loss exponent (2.5 to 4), cellular users (0 to 3) and link weights; "
    "and 10% random_pairs with 30 to 200 links"
)


class GraphNetwork(nn.Module):
    """The stepwise graph network: a `MaxLinks` method that learns from labels, for any size, weights and gains.

    It is slower than `LinkNetwork`, and finds more links in small problems. A ``gnn`` file of format 1 is one.

    It sees only the share of each receiver's bearable interference that each other link would use. The nodes are the
    links that still fit and the receivers that they threaten. Rounds of messages give each link its chance of belonging
    to the best completion of the schedule so far. The likeliest links are accepted, and what remains is scored again,
    until no link fits. Pass the model to `solve` as its method.

    The graph holds at most 1,500 links at a time, those that interfere least. Candidates past the first 4,000 are not
    scored, and follow in order of their interference; where that order alone does better, it is used.

    Parameters
    ----------
    layers : int, default 6
        The rounds of messages.
    width : int, default 32
        The numbers that each node keeps. It updates them from the logarithms of the sums that reach it.
    channels : int, default 8
        The positive numbers that each node sends along each kind of edge.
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
    >>> problem = d2d.MaxLinks(d2d.random_pairs(20, seed=0))
    >>> learned.GraphNetwork(layers=2)(problem).shape
    (20,)
    """

    __name__ = "stepwise"
    default_plan = Plan(steps=20_000, batch_size=8, learning_rate=0.003, examples=20_000)
    validation_format = schedules.SHORTFALL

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
        """Score a problem's links. Calling the model does this.

        Parameters
        ----------
        problem : MaxLinks
            Of any size.
        rescore : bool, default True
            Whether to score what remains after each acceptance. Scoring once is faster and finds fewer links.

        Returns
        -------
        ndarray, shape (candidates,)
            A score for each row of ``problem.candidates``, above one half for the links that it would switch on.
        """
        return self.predict([problem], rescore=rescore)[0]

    @interrupts.guarded()
    @torch.inference_mode()
    def predict(self, problems: Iterable[MaxLinks], *, rescore: bool = True) -> list[np.ndarray]:
        """Score many problems together, which is faster than one by one.

        Parameters
        ----------
        problems : iterable of MaxLinks
            Of any sizes.
        rescore : bool, default True
            As for `forward`.

        Returns
        -------
        list of ndarray
            The scores of each problem, as from `forward`.
        """
        checked = problems_of_kind(MaxLinks, problems, "the graph network")
        sizes = [len(problem.candidates) for problem in checked]
        return [scores for group in groups(checked, sizes) for scores in self._scores(group, rescore)]

    @torch.inference_mode()
    def propose(self, problem: MaxLinks, options: Options) -> Proposal:
        """The `Proposal` for `problem` within the limits in `options`. `solve` calls this in place of the model."""
        budget = options.budget
        problem = affordable(problems_of_kind(MaxLinks, [problem], "the graph network")[0], budget.part(0.3))
        # Accepting a long list takes time too: once in order of load, and once after the network's links.
        short = len(problem.candidates) <= SHORTLIST
        scoring, cut = budget.at_least(0.1).part(0.85 if short else 0.5), problem.narrowed
        scoring.spend(_WORK_PER_SHARE * min(len(problem.candidates), SHORTLIST) ** 2)
        draft, rescore = _Draft(problem), True
        while rescore and len(offered := draft.remainder.offered):
            began, graph = clock(), draft.remainder.graph(WINDOW)
            chance = self.logits([graph])[0].cpu().double().sigmoid().numpy()
            scoring.spend(work := 1e-3 + _WORK_PER_EDGE * len(graph.features) ** 2)
            rescore = (scoring.seconds_left > clock() - began and scoring.work_left > work) or len(offered) == 1
            draft.hear(chance, rescore)
        if short and not cut:
            return Proposal(draft.scores(), stopped=not rescore)
        schedule, _, stopped = draft.better_order(budget)
        return Proposal(problem.candidates[schedule], stopped=cut or stopped or not rescore)

    def logits(self, graphs: Sequence[Graph]) -> list[torch.Tensor]:
        """For each of the interference `graphs`, a differentiable tensor with a logit for each link on offer."""
        like = self.read.weight
        edges = [torch.from_numpy(graph.edges).to(like) for graph in graphs]
        state = self.embed(torch.from_numpy(np.concatenate([graph.features for graph in graphs])).to(like))
        for layer in self.layers:
            state = layer(state, edges)
        rows = self.read(state)[:, 0].split([len(graph.features) for graph in graphs])
        return [row[: graph.offered] for row, graph in zip(rows, graphs, strict=True)]

    def training_set(self, data: Data | None, plan: Plan, rng: np.random.Generator) -> TrainingSet:
        """What `train` descends on `data`, or on `plan`'s examples from `rng`: completing a random part of a label."""
        held_out: list[schedules.Labelled] = []
        taught = list(hold_out(schedules.labelled(data, plan, lambda: schedules.mixed_cell(rng)), held_out, 200))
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
            logits = torch.cat(self.logits(graphs))
            return binary_cross_entropy_with_logits(logits, logits.new_tensor(np.concatenate(targets)))

        total = checksum(chosen for _, chosen in taught)
        return TrainingSet(loss, lambda: schedules.shortfall(self.predict, held_out), total, _MIXED_CELLS)

    def _scores(self, problems: list[MaxLinks], rescore: bool) -> list[np.ndarray]:
        drafts = [_Draft(problem) for problem in problems]
        unfinished = drafts
        while unfinished := [draft for draft in unfinished if len(draft.remainder.offered)]:
            logits = self.logits([draft.remainder.graph(WINDOW) for draft in unfinished])
            for draft, row in zip(unfinished, logits, strict=True):
                draft.hear(row.cpu().double().sigmoid().numpy(), rescore)
            if not rescore:
                break
        return [
            draft.scores() if len(draft.chance) <= SHORTLIST else draft.better_order(Budget())[1] for draft in drafts
        ]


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
        return self.chance

    def better_order(self, budget: Budget) -> tuple[np.ndarray, np.ndarray, bool]:
        """The schedule and the scores of the network or of the order by load, and whether `budget` cut them short.

        So far from its training, the network can use up a cellular user's headroom on the wrong links.
        """
        tried, stopped = [], False
        for scores, share in (self.scores(), 0.5), (self.by_load, 1.0):
            tried.append((schedules.accepted(self.problem, scores, part := budget.part(share)), scores))
            stopped |= part.exhausted
        return *max(tried, key=lambda one: self.problem.terms.weight[one[0]].sum()), stopped
