"""A MaxLinks schedule in the making, and the graph of the links that could still join it."""

import numpy as np

from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.learned.graphs import Graph, link_graph
from d2dopt.learned.stepwise_graph import accept_in_turn
from d2dopt.solvers.options import Budget

_SAMPLE = 150
_CROWDING = 1.5
_LATER_LINK = 0.4  # Each further link of a sender counts for less, as only one of them can be on.
_LEAST_ROOM = 1e-12
_WORK_PER_SHARE, _WORK_PER_EDGE, _WORK_PER_PASS = 2e-9, 2e-8, 2e-3


class Draft:
    """The `accepted` candidates, and a queue of the others, from which a window at a time is offered."""

    def __init__(self, problem: MaxLinks, window: int, budget: Budget | None = None) -> None:
        self.problem, self.window, self.budget, count = problem, window, budget or Budget(), len(problem.candidates)
        self.queue = most_promising_first(problem) if count > window else np.arange(count)
        self.queue = self.queue[problem.terms.weight[self.queue] > 0]
        self.work_per_share = _WORK_PER_SHARE + problem.network.paths.seconds_per_gain
        self.accepted, self.load = self.queue[:0], np.empty(0)
        self.spent, self.busy = np.zeros(len(problem.cellular_share)), np.zeros(problem.network.devices, bool)
        if len(problem.required_links):
            required = problem.locate(problem.required_links)
            self._switch_on(required[required >= 0])

    def offer(self, window: int) -> Graph | None:
        """The graph of the first `window` links of the queue that still fit, or ``None`` if none does or time is up."""
        self.offered, own_load = self._take(window)
        if not len(self.offered):
            return None
        problem, terms = self.problem, self.problem.terms.take(self.offered)
        share = problem.shares(terms, terms)
        taken = problem.cellular_share[:, terms.links[:, 0]] / _room(self.spent)
        if len(self.accepted):  # An accepted link that the window could overload is protected like a cellular user.
            share /= _room(own_load)
            on_accepted = problem.shares(problem.terms.take(self.accepted), terms) / _room(self.load)
            taken = np.concatenate([taken, on_accepted[on_accepted.sum(axis=1) > 1]])
        self.share = np.concatenate([share, taken])
        self.budget.spend(_WORK_PER_PASS + (_WORK_PER_EDGE + self.work_per_share) * share.size)
        return link_graph(problem, terms, share, taken)

    def accept(self, order: np.ndarray, most: int | None = None) -> None:
        """Accept up to `most` of the offered links that fit in this `order`. With a limit, the rest queue again."""
        self._switch_on(links := self.offered[accept_in_turn(self.share, order)[:most]])
        if len(links) == most:
            self.queue = np.concatenate([self.offered[order], self.queue])

    def mask(self) -> np.ndarray:
        return np.bincount(self.accepted, minlength=len(self.problem.candidates))

    def _switch_on(self, links: np.ndarray) -> None:
        problem, terms = self.problem, self.problem.terms
        before, new = terms.take(self.accepted), terms.take(links)
        self.accepted = np.concatenate([self.accepted, links])
        own_load = problem.loads(new, terms.take(self.accepted))
        self.load = np.concatenate([self.load + problem.loads(before, new), own_load]) if len(self.load) else own_load
        self.spent += problem.cellular_share[:, new.links[:, 0]].sum(axis=1)
        self.busy[new.links] = True
        self.budget.spend(self.work_per_share * 2 * len(links) * len(self.accepted))

    def _take(self, window: int) -> tuple[np.ndarray, np.ndarray]:
        """Take links that fit off the queue, with the load that each would bear. Those passed over never fit again."""
        problem, queue = self.problem, self.queue
        if not (len(self.accepted) and len(queue)):
            self.queue = queue[window:]
            return queue[:window], np.empty(0)
        may_send = ~self.busy & (problem.cellular_share + self.spent[:, None] <= 1).all(axis=0)
        senders, receivers = problem.terms.links.take(queue, axis=0).T
        queue, active = queue[may_send[senders] & ~self.busy[receivers]], problem.terms.take(self.accepted)
        found, loads = queue[:0], np.empty(0)
        while len(queue) and len(found) < window:
            if self.budget.exhausted:
                self.queue = np.concatenate([found, queue])
                return found[:0], loads[:0]
            some, queue = queue[:window], queue[window:]
            load = problem.loads(problem.terms.take(some), active)
            self.budget.spend(self.work_per_share * 3 * len(some) * len(self.accepted))
            some, load = some[load <= 1], load[load <= 1]
            fits = (problem.shares(active, problem.terms.take(some)) + self.load[:, None] <= 1).all(axis=0)
            found, loads = np.concatenate([found, some[fits]]), np.concatenate([loads, load[fits]])
        self.queue = np.concatenate([found[window:], queue])
        return found[:window], loads[:window]


def most_promising_first(problem: MaxLinks) -> np.ndarray:
    """The candidates in order of weight per estimated load, without computing every share.

    A sample gives the mean share between two links. A link is taken to cause and bear more of it, the more fragile
    it is. To that comes its share of the cellular headroom.
    """
    terms, senders = problem.terms, problem.terms.links[:, 0]
    sample = terms.take(slice(None, None, 1 + len(senders) // _SAMPLE))
    fragility = np.empty(len(senders))
    fragility[np.argsort(-terms.bearable_w)] = np.arange(1, len(senders) + 1) / len(senders)
    load = _CROWDING * np.minimum(problem.shares(sample, sample), 1).mean() * fragility
    promise = terms.weight / (load + problem.cellular_share.max(axis=0, initial=0)[senders] + 1e-12)
    by_sender = np.argsort(senders - promise / (2 * promise.max() + 1e-300))
    counts = np.bincount(senders)
    promise[by_sender] /= 1 + _LATER_LINK * (np.arange(len(senders)) - np.repeat(counts.cumsum() - counts, counts))
    return np.argsort(-promise)


def _room(load: np.ndarray) -> np.ndarray:
    return np.maximum(1 - load, _LEAST_ROOM)[:, None]
