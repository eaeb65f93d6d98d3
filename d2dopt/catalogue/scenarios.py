"""The tables of random networks and of channel models."""

from collections.abc import Callable, Collection
from typing import Any

from d2dopt.catalogue.entries import Lazy, Parameter, ProblemKind, Scenario

_RADIOS = {
    "power_dbm": Parameter("dBm", "each device's transmit power"),
    "noise_dbm": Parameter("dBm", "the noise at each receiver"),
}

SCENARIOS = {
    "cell": Scenario(
        "a random cell",
        Lazy("d2dopt:random_cell"),
        {
            "devices": Parameter("", "the number of devices in a disc, any two of which may pair", int, default=100),
            "radius_m": Parameter("m", "the radius of the disc", default=250),
            "cellular_users": Parameter("", "the number of protected cellular users", int, default=1),
            "base_power_dbm": Parameter("dBm", "the base station's power"),
            **_RADIOS,
        },
        gives_links=False,
        channel="power-law",
    ),
    "pairs": Scenario(
        "random pairs",
        Lazy("d2dopt:random_pairs"),
        {
            "links": Parameter("", "the number of pairs of devices", int, default=100),
            "side_m": Parameter("m", "the side of the square in which all pairs lie", default=500),
            "shortest_m": Parameter("m", "the least length of a link", default=2),
            "longest_m": Parameter("m", "the greatest length of a link", default=65),
            "direct_gain_db": Parameter("dB", "antenna gain, on wanted signals only"),
            **_RADIOS,
        },
        gives_links=True,
        channel="itu1411",
    ),
}

# Each model's class and parameters. A user's own site has no default for the first.
CHANNELS: dict[str, tuple[Callable[..., Any], dict[str, Parameter]]] = {
    "power-law": (
        Lazy("d2dopt:PowerLaw"),
        {
            "exponent": Parameter("", "power-law: the path-loss exponent"),
            "loss_at_1m_db": Parameter("dB", "power-law: the loss at 1 m", default=0),
        },
    ),
    "itu1411": (
        Lazy("d2dopt:ITU1411"),
        {
            "frequency_hz": Parameter("Hz", "itu1411: the carrier frequency, such as 2.4e9"),
            "tx_height_m": Parameter("m", "itu1411: the senders' height, unless devices have their own", default=1.5),
            "rx_height_m": Parameter("m", "itu1411: the receivers' height, likewise", default=1.5),
        },
    ),
}


def choose_scenario(kind: ProblemKind, name: str | None, given: Collection[str]) -> str:
    """The named scenario, or else the one that takes most of the `given` parameters, by preference the usual one."""
    if name is None:
        name = max([kind.scenario, *SCENARIOS], key=lambda one: len(SCENARIOS[one].parameters.keys() & given))
    if name not in SCENARIOS:
        raise ValueError(f"scenario must be one of {', '.join(SCENARIOS)}, got {name!r}")
    if kind.needs_links and not SCENARIOS[name].gives_links:
        others = " or ".join(other for other, scenario in SCENARIOS.items() if scenario.gives_links)
        raise ValueError(
            f"{kind.name} needs given links, and {SCENARIOS[name].summary} has none: use the scenario {others}, "
            "with a number of links and not of devices"
        )
    return name
