"""Branch and cut, in passes that each ask: does any schedule reach this target?

Targets come down from the bound to the incumbent. A target near the bound leaves little slack, which makes probing
strong, so the early passes are cheap, and each one that fails lowers the proved bound.
"""

import math
from collections.abc import Generator, Iterator

import numpy as np

from d2dopt.solvers.max_links.exact.branching import Record
from d2dopt.solvers.max_links.exact.node import Node, restrict, root_node
from d2dopt.solvers.max_links.exact.tighten import AT_ROOT, IN_TREE, Effort, Tightened, restricting_work, tighten
from d2dopt.solvers.max_links.incumbent import Incumbent

MAX_TREE_LINKS = 2_500  # Past this the dense tableau is too slow to pay.
_MOST_STORED_ENTRIES = 60_000_000  # Of the open nodes' tables, which bounds memory.
_DESCENT = 0.9  # How far a target lies under the bound, in mean weights of the incumbent's links.
_ROUNDING = 1e-9  # In units of the heaviest weight.


class Tree:
    """Raises `incumbent` and lowers its bound. Weights are scaled so that the heaviest is 1.

    `off` marks links without which there is still an optimal schedule, unless the incumbent is one.
    """

    def __init__(self, incumbent: Incumbent, seed: int, off: np.ndarray | None = None) -> None:
        self.incumbent, self.seed, self.off = incumbent, seed, off
        self.scale = incumbent.top_weight
        self.record = Record(len(incumbent.table.weight))

    def tighten_root(self, target: float) -> Generator[float, None, Node | None]:
        """The whole problem, less what no schedule that reaches `target` can hold, with cuts."""
        table = self.incumbent.table
        if (node := root_node(table, table.weight / self.scale)) and self.off is not None:
            node = restrict(node, np.zeros(len(node.links), dtype=bool), self.off[node.links])
        root = yield from self._tighten(node, target, AT_ROOT, proves=True)
        return None if root is None else restrict(root.node, root.on, root.off)

    def steps(self) -> Iterator[float]:
        """Yields the work of each short step. Ends once the incumbent is proved, or if memory would run short."""
        incumbent = self.incumbent
        root = yield from self.tighten_root(target := incumbent.next_target)
        if root is None:
            return incumbent.rule_out(target)
        nothing = np.zeros(len(root.links), dtype=bool)
        while not incumbent.proved:
            target = incumbent.round_up(incumbent.bound - _DESCENT * incumbent.mean_weight)
            target = max(target, incumbent.next_target)
            top = yield from self._tighten(restrict(root, nothing, nothing), target, AT_ROOT, proves=True)
            open_nodes = [top] if top else []
            while open_nodes:
                if sum(parent.node.affectance_t.size for parent in open_nodes) > _MOST_STORED_ENTRIES:
                    return None
                open_nodes += yield from self._branch(open_nodes.pop(), max(target, incumbent.next_target))
            incumbent.rule_out(max(target, incumbent.next_target))
        return None

    def _branch(self, parent: Tightened, target: float) -> Generator[float, None, list[Tightened]]:
        """The open children of the best of a few trial branchings, the one to take first at the end."""
        node, settled = parent.node, (parent.on | parent.off).all()
        if settled or np.abs(parent.x - 0.5).min() > 0.4999:
            self.incumbent.offer(np.concatenate([node.chosen, node.links[parent.on if settled else parent.x > 0.5]]))
            target = max(target, self.incumbent.next_target)
        if settled or parent.bound < self._scaled(target):
            return []
        best: list[Tightened | None] = []
        best_merit = -math.inf
        for link in self.record.contenders(parent):
            on, off = parent.on.copy(), parent.off.copy()
            on[link] = off[link] = True
            yield 2 * restricting_work(node)
            without = yield from self._tighten(restrict(node, parent.on, off), target, IN_TREE)
            within = yield from self._tighten(restrict(node, on, parent.off), target, IN_TREE)
            merit = self.record.learn(parent, link, [without, within], self._scaled(target))
            if without is None or within is None:
                return [child for child in (without, within) if child]
            if merit > best_merit:
                best, best_merit = [without, within], merit
        return [child for child in best if child]

    def _tighten(
        self, node: Node | None, target: float, effort: Effort, proves: bool = False
    ) -> Generator[float, None, Tightened | None]:
        """Run `tighten`. If the node stands for the whole problem, it `proves` each bound on the way."""
        self.seed += 1
        steps = tighten(node, self._scaled(target), effort, self.seed % 2**31)
        try:
            while True:
                work, bound = next(steps)
                if proves:
                    self.incumbent.lower_bound_to(max((bound + _ROUNDING) * self.scale, target))
                yield work
        except StopIteration as finished:
            return finished.value

    def _scaled(self, target: float) -> float:
        return target / self.scale - _ROUNDING
