"""The single values that describe a problem, as columns to group a comparison by."""

from dataclasses import replace
from typing import Any

import numpy as np

from d2dopt.catalogue.entries import ProblemKind
from d2dopt.datasets.rows import Label, first_field, settings_of
from d2dopt.radio.network import Network

FIRST_PARAMETER = "devices"  # In a table, the measures come before it and the parameters from it on.


def parameters_of(kind: ProblemKind, problem: Any, label: Label | None) -> dict[str, Any]:
    network, cellular = problem.network, problem.network.cellular
    values = {FIRST_PARAMETER: network.devices, "links": None if network.links is None else len(network.links)}
    if network.spectrum:
        values["radio_channels"] = len(network.radio_channels)
    if cellular.stations:
        values |= {"cells": cellular.stations, "cellular_users": cellular.users, "uplink": cellular.uplink}
    levels = {"power_dbm": network.power_w, "noise_dbm": network.noise_w, "base_power_dbm": cellular.station_power_w}
    for name, watts in levels.items():
        if len(watts) and watts[0] and (watts == watts[0]).all():
            values[name] = round(30 + 10 * float(np.log10(watts[0])), 9)
    channel = getattr(network.mean.paths, "channel", None)
    values |= vars(channel) if getattr(channel, "stored_as", None) else {}
    values |= vars(network.fading) if network.fading else {}
    values = {name: one for name, one in values.items() if not name.endswith("seed")} | settings_of(kind, problem)
    values |= {name: one for name, one in label.columns.items() if values.get(name) is None} if label else {}
    return {name: one for name, one in values.items() if np.isscalar(one)}


def on_network(kind: ProblemKind, problem: Any, network: Network) -> Any:
    """The same problem on another network."""
    name = first_field(kind)
    return replace(
        problem, **{name: on_network(kind.wraps, getattr(problem, name), network) if kind.wraps else network}
    )
