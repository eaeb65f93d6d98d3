"""What is shared in scoring an answer as it is, with no repair."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from d2dopt.formulations.schedule import Schedule
from d2dopt.radio.spread import devices_of

_ROUNDING = 1e-9


class Delivery(NamedTuple):
    """The unchecked solution, the value that it achieves, and further columns for a comparison."""

    solution: Any
    objective: float
    counts: dict[str, float]


def on_air(schedule: Schedule) -> tuple[Schedule, np.ndarray]:
    """The schedule with each sender's power spent once, and whether each link has its two devices to itself."""
    links = devices_of(schedule.problem.network, schedule.links)
    alone = (np.bincount(links.ravel())[links] == 1).all(axis=1)
    if alone.all():
        return schedule, alone
    return replace(schedule, power_share=schedule.power_share / np.bincount(links[:, 0])[links[:, 0]]), alone


def working(schedule: Schedule, max_outage: float | None) -> np.ndarray:
    """Whether each link meets its threshold, in both halves of the slot if acknowledgements count."""
    if max_outage is not None:
        return np.asarray(np.max([half.outage for half in schedule.halves], axis=0) <= max_outage + _ROUNDING)
    return np.asarray(np.min([half.margin_db for half in schedule.halves], axis=0) >= -_ROUNDING)


def hurt(schedule: Schedule, max_outage: float | None = None) -> int:
    """How many cellular links miss their thresholds that would meet them with every link off."""

    def failing(one: Schedule) -> int:
        if max_outage is not None:
            return int((one.cellular_outage > max_outage + _ROUNDING).sum())
        return int((10 ** (one.cellular_sinr_db / 10) < one.problem.cellular_threshold * (1 - _ROUNDING)).sum())

    failed = failing(schedule)
    return failed and failed - failing(Schedule(schedule.problem, schedule.links[:0]))
