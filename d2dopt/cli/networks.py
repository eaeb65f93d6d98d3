"""The flags of random networks and of channel models, which every command takes from their tables."""

import argparse
from typing import Any

from d2dopt.catalogue.scenarios import CHANNELS, SCENARIOS, choose_scenario
from d2dopt.cli import flags
from d2dopt.cli.flags import Flags, flag

_SUMMARIES = "; ".join(f"{name}: {scenario.summary}" for name, scenario in SCENARIOS.items())
CHOICES: Flags = {
    "scenario": flag(str.lower, "NAME", f"{_SUMMARIES} (the one that takes your flags, or the problem's usual one)"),
    "channel": flag(str.lower, "MODEL", f"how signals fade with distance: {' or '.join(CHANNELS)}"),
}
PARAMETERS = flags.of({name: one for scenario in SCENARIOS.values() for name, one in scenario.parameters.items()})
MODELS = flags.of({name: one for _, parameters in CHANNELS.values() for name, one in parameters.items()})
ALL = CHOICES | PARAMETERS | MODELS


def random_network(args: argparse.Namespace, seed: int) -> Any:
    name, options = scenario_of(args)
    scenario, settings = SCENARIOS[name], flags.given(args, MODELS)
    if args.channel or settings:
        options["channel"] = channel(args.channel or scenario.channel, settings)
    return scenario.function(seed=seed, **options)


def scenario_of(args: argparse.Namespace) -> tuple[str, dict[str, Any]]:
    """The scenario's name, and those of its parameters that were given."""
    options = flags.given(args, PARAMETERS)
    scenario = SCENARIOS[name := choose_scenario(args.kind, args.scenario, options)]
    of_channel = {} if scenario.channel else flags.given(args, ["channel", *MODELS])
    flags.refuse((options | of_channel).keys() - scenario.parameters, f"{scenario.summary} (--scenario {name})")
    return name, options


def channel(name: str | None, settings: dict[str, Any], complete: bool = False) -> Any:
    """The model of that name. To be `complete`, as for a user's own site, it must be given its first parameter."""
    if name is None:
        raise ValueError(f"{flags.spelt(min(settings))} needs --channel {' or --channel '.join(CHANNELS)}")
    if name not in CHANNELS:
        raise ValueError(f"channel must be {' or '.join(CHANNELS)}, got {name!r}; a number is --radio-channel N")
    model, parameters = CHANNELS[name]
    flags.refuse(settings.keys() - parameters, f"--channel {name}")
    if complete and (needed := next(iter(parameters))) not in settings:
        raise ValueError(f"--channel {name} needs {flags.spelt(needed)}")
    return model(**settings)
