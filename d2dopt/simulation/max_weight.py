"""Centralised max-weight scheduling."""

from collections.abc import Callable

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.formulations.min_age import MinAge
from d2dopt.simulation.per_slot import Slot
from d2dopt.simulation.stationary import freshest_policy


def max_weight(problem: MinAge) -> Callable[[Slot], np.ndarray]:
    """A per-slot policy for a low mean age, which needs every link's age in every slot.

    It keeps adding the link that most raises ``sum(weight * stationary_age * age_saved * success)``, where
    ``age_saved`` is what a delivery would take off the receiver's age.
    """
    stationary_age = freshest_policy(problem).age
    importance = np.where(problem.weight > 0, stationary_age, 0.0) * problem.weight * problem.clear
    harm, by_sender = problem.harm.matrix, problem.harm.by_sender

    def decide(slot: Slot) -> np.ndarray:
        if len(slot.age) != len(importance):
            raise ValueError(f"this policy is for {len(importance)} links, but the problem has {len(slot.age)}")
        chosen = np.zeros(len(importance), dtype=bool)
        _choose(harm, by_sender, importance * (slot.age - slot.packet_age) * slot.waiting, chosen)
        return chosen

    return decide


@kernel
def _choose(harm: np.ndarray, by_sender: np.ndarray, value: np.ndarray, chosen: np.ndarray) -> None:
    """`value` is each link's worth alone, and becomes its worth beside the chosen links."""
    links = len(value)
    active, cost = np.empty(links, np.uint32), np.empty(links)
    for count in range(links):
        for k in range(links):
            cost[k] = 0.0
        for n in range(count):
            at_stake, row = value[active[n]], harm[active[n]]
            for k in range(links):
                cost[k] += at_stake * row[k]
        best, gain = -1, 0.0
        for k in range(links):
            if value[k] - cost[k] > gain and not chosen[k]:
                best, gain = k, value[k] - cost[k]
        if best < 0:
            return
        active[count], chosen[best] = best, True
        for k in range(links):
            value[k] *= 1 - by_sender[best, k]
