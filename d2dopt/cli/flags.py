"""Flags that several commands share.

A flag carries the name of a Python argument. One that is left out is not passed on, so the defaults are the library's.
"""

import argparse
from typing import Any, NamedTuple

import d2dopt as d2d

Flags = dict[str, dict[str, Any]]  # Python name: argparse's settings.


def flag(kind: Any, metavar: str, text: str, **settings: Any) -> dict[str, Any]:
    return {"type": kind, "metavar": metavar, "help": text, **settings}


def switch(text: str) -> dict[str, Any]:
    return {"action": "store_true", "default": None, "help": text}


def spelt(name: str) -> str:
    return "--" + name.replace("_", "-")


def add(parser: argparse.ArgumentParser, title: str, flags: Flags) -> None:
    """Add `flags` under a heading of the help."""
    group = parser.add_argument_group(title)
    for name, settings in flags.items():
        group.add_argument(spelt(name), **settings)


def given(args: argparse.Namespace, flags: Flags) -> dict[str, Any]:
    """Those of `flags` that the user passed, as keyword arguments."""
    return {name: value for name in flags if (value := getattr(args, name, None)) is not None}


class Kind(NamedTuple):
    """One of the two problems, as the command line sees it."""

    summary: str
    problem_class: str
    scenario_function: str
    scenario: Flags
    problem: Flags


_RADIO: Flags = {
    "power_dbm": flag(float, "DBM", "each device's transmit power"),
    "noise_dbm": flag(float, "DBM", "the noise at each receiver"),
}

KINDS = {
    "max-links": Kind(
        "the most links that can be active in one slot",
        "MaxLinks",
        "random_cell",
        scenario={
            "devices": flag(int, "N", "devices in a disc, any two of which may pair (100)"),
            "radius_m": flag(float, "M", "the disc's radius (250)"),
            "cellular_users": flag(int, "N", "protected cellular users in the disc (1)"),
            "base_power_dbm": flag(float, "DBM", "the base station's power"),
            **_RADIO,
        },
        problem={
            "sinr_db": flag(float, "DB", "each link's threshold (10)"),
            "cellular_sinr_db": flag(float, "DB", "each cellular user's threshold (10)"),
            "margin_db": flag(float, "DB", "added to every threshold (0)"),
            "max_outage": flag(float, "P", "the highest probability of missing a threshold under Rayleigh fading"),
        },
    ),
    "min-age": Kind(
        "the access probabilities that keep data freshest",
        "MinAge",
        "random_pairs",
        scenario={
            "links": flag(int, "N", "pairs of devices in a square (100)"),
            "side_m": flag(float, "M", "the square's side (500)"),
            "shortest_m": flag(float, "M", "the shortest link (2)"),
            "longest_m": flag(float, "M", "the longest link (65)"),
            "direct_gain_db": flag(float, "DB", "antenna gain, on wanted signals only"),
            **_RADIO,
        },
        problem={
            "sinr_db": flag(float, "DB", "each link's threshold (0)"),
            "arrival_rate": flag(float, "RATE", "the probability of a new packet in each slot (1)"),
            "age_weight": flag(float, "W", "1 minimises age and 0 maximises throughput (1)"),
        },
    ),
}

# Keyword arguments of `solve`. `--seed` is apart, as it also draws the random networks.
SOLVER: Flags = {
    "time_limit": flag(float, "SECONDS", "stop with the best answer so far (60)"),
    "work_limit": flag(float, "UNITS", "a repeatable limit, in units of roughly a second"),
    "tol": flag(float, "GAP", "the relative gap that counts as optimal"),
    "threads": flag(int, "N", "how many cores a solve may use (1)"),
}
SEED: Flags = {"seed": flag(int, "N", "fixes every random choice (0)", default=0)}


def add_subcommands(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    """A subcommand for each problem. The choice is `args.kind`."""
    subcommands = parser.add_subparsers(dest="kind", required=True)
    return {
        name: subcommands.add_parser(name, help=kind.summary, description=f"Find {kind.summary}.")
        for name, kind in KINDS.items()
    }


def add_kinds(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    """As `add_subcommands`, each with its scenario and problem flags and ``--seed``."""
    parsers = add_subcommands(parser)
    for name, kind in KINDS.items():
        add(parsers[name], "random networks (the paper's setting by default)", kind.scenario | SEED)
        add(parsers[name], "problem", kind.problem)
    return parsers


def random_problem(args: argparse.Namespace, seed: int) -> Any:
    """The problem that the flags of `add_kinds` describe, on the random network of this seed."""
    kind = KINDS[args.kind]
    network = getattr(d2d, kind.scenario_function)(seed=seed, **given(args, kind.scenario))
    return getattr(d2d, kind.problem_class)(network, **given(args, kind.problem))
