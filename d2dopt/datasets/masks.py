"""A label as one value for each link, which is how a model is trained on it."""

from typing import Any

import numpy as np

from d2dopt.catalogue.problems import kind_of
from d2dopt.formulations.links import LinkIndex


def links_of(problem: Any) -> np.ndarray:
    """The (sender, receiver) rows that a mask speaks of: the given links, or under free pairing the candidates."""
    if problem.network.links is None and not hasattr(problem, "candidates"):
        raise ValueError(f"{type(problem).__name__} has neither given links nor `candidates` to list")
    return problem.candidates if problem.network.links is None else problem.network.links


def mask_and_values(problem: Any, answer: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Which links are on, and the label's other columns by name, with an entry for each link."""
    kind, links = kind_of(problem), links_of(problem)
    filled = {
        "link_channel": problem.network.spectrum or getattr(problem, "hopping", False),
        "link_flow": getattr(problem, "has_flows", False),
        "power_share": getattr(problem.links if kind.name == "min-frame" else problem, "power_control", False),
    }
    names = [*kind.label, *(name for name in kind.extra_label if filled.get(name, True))]
    names = ["link_channel" if name == "allocated_channel" else name for name in names]
    columns = dict(zip(names, answer.T if answer.ndim == 2 else [answer], strict=False))
    if "link_tx" not in columns:
        if answer.dtype.kind != "f" or len(answer) != len(links):
            raise ValueError(f"a {kind.name} label is neither a set of links nor a value for each: use label.solution")
        return next(iter(columns.values())) > 0, columns
    at = LinkIndex(links).find(np.column_stack([columns.pop("link_tx"), columns.pop("link_rx")]).astype(np.int64))
    if (at < 0).any():
        raise ValueError("the label holds links that the problem does not: pass each label with its own problem")
    if (slots := columns.get("link_slot")) is not None:
        slots = columns["link_slot"] = slots.astype(np.int64)  # Beside powers, they came as floats.
    mask = np.zeros(len(links) if slots is None else (slots.max(initial=-1) + 1, len(links)), bool)
    mask[at if slots is None else (slots, at)] = True
    (on, first), values = np.unique(at, return_index=True), {}
    for name, column in columns.items():
        values[name] = np.full(len(links), 0 if column.dtype.kind == "f" else -1, column.dtype)
        values[name][on] = column[first]
    return mask, values
