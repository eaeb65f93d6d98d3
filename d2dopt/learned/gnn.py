"""The graph network for MaxLinks, trained without labels."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from d2dopt import checks, interrupts
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.learned.draft import Draft
from d2dopt.learned.graphs import Array, Graph, link_graph, transposed
from d2dopt.learned.inputs import groups, problems_of_kind
from d2dopt.learned.objective import link_objective, working_weight
from d2dopt.learned.schedules import mixed_cell
from d2dopt.learned.training_set import Data, Plan, TrainingSet, log_uniform, unlabelled
from d2dopt.learned.unrolled import Cell, sigmoid
from d2dopt.radio.scenarios import random_cell, random_pairs
from d2dopt.solvers.max_links.accept import accept_in_order
from d2dopt.solvers.max_links.attempt import affordable
from d2dopt.solvers.options import Budget, Options
from d2dopt.solvers.result import Proposal

_USER = "the graph network"
_TRAINING_WINDOW = 300
_LAST_WINDOW = 80  # A smaller one is settled in one pass.
_DRAWN = (
    "40% random_cell with 150 to 1,500 devices, 10% random_pairs with 30 to 300 links, and 50% cells of 80 to 320 "
    "devices and pairs with varied thresholds, path-loss exponents, cellular users and weights; all with one base "
    "station at most, and no shadowing"
)


class LinkNetwork(nn.Module):
    """A recurrent graph network: a `MaxLinks` method for any size, weights and gains, trained without labels.

    It sees only the share of each receiver's bearable interference that each other link would use. Every link keeps a
    chance of being on. In each of 8 to 24 rounds it hears its rivals' chances, the load that it would bear, the harm
    that it would do and the price of the cellular headroom, and a small network moves its chance. The surer half of
    the links that end up on are accepted, and the rounds start again on those that still fit. An accepted link is
    never taken back. Pass the model to `solve` as its method.

    The graph holds up to 1,200 links at a time, the most promising first. Every link is scored before it is accepted.

    Parameters
    ----------
    width : int, default 24
        The size of the hidden layer.
    error_db : float, default 0
        The standard deviation, in dB, of the true gains about those in the problem. Above 0, the model learns to get
        the most links through in spite of the errors, and leaves off links that fit but are not worth their harm. It
        then makes one pass, over one graph.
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
    >>> learned.LinkNetwork(width=8)(problem).shape
    (20,)
    """

    default_plan = Plan(steps=1_000, batch_size=3, learning_rate=0.01)
    validation_format = "loss {:.4f}"

    def __init__(self, *, width: int = 24, error_db: float = 0.0, seed: int = 0):
        super().__init__()
        self.error_db = checks.number("error_db", error_db, at_least=0, at_most=15)
        self.cell = Cell(10, width, seed)
        self.settings: dict[str, Any] = {"width": self.cell.mix.out_features, "error_db": self.error_db}
        self.record: dict[str, Any] = {}
        self.__name__ = "robust" if self.error_db else "gnn"

    def forward(self, problem: MaxLinks) -> np.ndarray:
        """Choose a problem's links. Calling the model does this.

        Parameters
        ----------
        problem : MaxLinks
            Of any size, at full power and on one radio channel.

        Returns
        -------
        ndarray of int, shape (candidates,)
            For each row of ``problem.candidates``, 1 if it is on and 0 if not.
        """
        return self.predict([problem])[0]

    @interrupts.guarded()
    def predict(self, problems: Iterable[MaxLinks]) -> list[np.ndarray]:
        """Choose the links of many problems, in batches on the model's device.

        Parameters
        ----------
        problems : iterable of MaxLinks
            Of any sizes, each as for `forward`.

        Returns
        -------
        list of ndarray
            The mask of each problem, as from `forward`.
        """
        checked = problems_of_kind(MaxLinks, problems, _USER)
        sizes = [len(problem.candidates) for problem in checked]
        return [draft.mask() for group in groups(checked, sizes) for draft in self._drafts(group, Budget())]

    def propose(self, problem: MaxLinks, options: Options) -> Proposal:
        """The `Proposal` for `problem` within the limits in `options`. `solve` calls this in place of the model."""
        budget = options.budget
        problem = affordable(problems_of_kind(MaxLinks, [problem], _USER)[0], budget.part(0.6))
        (draft,) = self._drafts([problem], budget.at_least(0.1).part(0.4))
        chosen, cut = draft.accepted, len(draft.queue) > 0 and not self.error_db
        if cut:
            chosen = accept_in_order(problem, np.concatenate([chosen, np.setdiff1d(draft.queue, chosen, True)]), budget)
        stopped = cut or problem.narrowed
        return Proposal(problem.candidates[chosen] if stopped else draft.mask(), stopped=stopped)

    def logits(self, graph: Graph, rounds: int) -> Array:
        """Each link's logit of being on after so many `rounds` on `graph`, differentiable if that holds tensors."""
        xp: Any = np if isinstance(graph.weight, np.ndarray) else torch
        one, (conflict, share, _) = xp.ones_like(graph.weight), graph.edges
        start = xp.concatenate([-xp.log(1 + one @ conflict + one @ share), 0 * one], axis=1)
        *_, last = self.cell.rounds(self._hear, graph, start, rounds)
        return last[:, :1]

    def training_set(self, data: Data | None, plan: Plan, rng: np.random.Generator) -> TrainingSet:
        """What `train` descends: the log of `link_objective`, on `data` or on ever new cells. It needs no `plan`."""
        draw, held_out, total = unlabelled(data, MaxLinks, _cells, rng, 60)

        def loss(rng: np.random.Generator, size: int) -> torch.Tensor:
            graph = self.cell.batch([self._lesson(problem, rng) for problem in draw(rng, size)])
            chance = self.logits(graph, _rounds(graph)).sigmoid() * (graph.weight > 0)
            return -(working_weight(graph, chance, error_db=self.error_db) + 1e-3).log().mean()

        def validate() -> float:
            chosen = [one.narrowed_to(one.candidates[self(one) > 0]) for one in held_out]
            on = [torch.ones(len(one.candidates)) for one in chosen]
            return -link_objective(chosen, on, softness=1e-6, error_db=self.error_db).log1p().mean().item()

        return TrainingSet(loss, validate, total, _DRAWN)

    def _lesson(self, problem: MaxLinks, rng: np.random.Generator) -> Graph:
        """The first graph of a problem, or at times a later one."""
        draft = Draft(problem, _TRAINING_WINDOW)
        graph = draft.offer(_TRAINING_WINDOW)
        if graph and not self.error_db and rng.random() < 0.25:
            draft.accept(np.argsort(draft.share.sum(axis=0)), int(rng.integers(1, 2 + len(draft.offered) // 12)))
            graph = draft.offer(_TRAINING_WINDOW) or graph
        return graph or link_graph(problem, problem.terms.take(slice(0)))

    def _hear(self, xp: Any, graph: Graph, logits: Array, messages: Array) -> tuple[list[Array], Array]:
        (conflict, share, squares), weight = graph.edges, graph.weight
        chance = sigmoid(xp, logits[:, :1]) * (weight > 0)
        stake, load = chance * weight, chance @ transposed(share)
        tight = sigmoid(xp, 5 * xp.tanh(load - 1))
        said = stake * messages * ((1 - graph.traits) / 2 if self.error_db else tight)
        harms = xp.concatenate([stake @ conflict, said[:, :1] @ share, said[:, 1:] @ squares], axis=1)
        heard = xp.concatenate([harms / (weight + 1e-9), load], axis=1)
        noise = graph.traits * (self.error_db > 0)  # With exact gains, the shares allow for it in full.
        return [xp.log(heard + 0.05), 2 * xp.tanh(heard) - 1, 4 * tight - 1, xp.log1p(10 * noise * (1 - tight))], chance

    @torch.inference_mode()
    def _drafts(self, problems: list[MaxLinks], budget: Budget) -> list[Draft]:
        """Pass after pass, until no link fits or `budget` ends."""
        windows = [min(max(problem.network.devices // 2, 800), 1_200) for problem in problems]
        drafts = [Draft(problem, window, budget) for problem, window in zip(problems, windows, strict=True)]
        offers = {draft: draft.offer(window) for draft, window in zip(drafts, windows, strict=True)}
        while graphs := {draft: graph for draft, graph in offers.items() if graph}:
            rows = self.cell.each(list(graphs.values()), list(map(_rounds, graphs.values())), self.logits)
            for draft, (logit,) in zip(graphs, rows, strict=True):
                order, on = np.argsort(-logit), max(1, int(np.count_nonzero(logit > 0)))
                if self.error_db:
                    draft.accept(order[:on])
                else:
                    draft.accept(order, (on + 1) // 2 if len(order) > _LAST_WINDOW else None)
            offers = {} if self.error_db else {draft: draft.offer(draft.window // 2) for draft in graphs}
        return drafts


def _rounds(graph: Graph) -> int:
    return min(max(4 * round(0.4 * math.sqrt(graph.weight.shape[2])), 8), 24) if graph.weight.shape[2] > 1 else 1


def _cells(rng: np.random.Generator, count: int) -> list[MaxLinks]:
    """Those of one batch are alike, so that little of it is padding."""
    kind, devices, links = rng.random(), log_uniform(rng, 150, 1_500), log_uniform(rng, 30, 300)
    if kind < 0.5:
        return [mixed_cell(rng) for _ in range(count)]
    return [MaxLinks(random_cell(devices, rng) if kind < 0.9 else random_pairs(links, rng)) for _ in range(count)]
