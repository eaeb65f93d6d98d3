"""The channels under the rules of format version 1, with which its rows were labelled."""

from typing import Any

import numpy as np

from d2dopt.radio.channels import ITU1411, PowerLaw


class UncappedPowerLaw(PowerLaw):
    """At a short distance it may deliver more than was sent."""

    stored_as, simple_law, _floor_m = "power_law", None, 0.01


class GroundITU1411(ITU1411):
    """It sees the distance along the ground, at any frequency."""

    stored_as, simple_law, least_height_m = "itu1411", None, 0.0

    def __post_init__(self) -> None:
        pass

    def gain(self, ground: np.ndarray, rx_height: Any, tx_height: Any) -> np.ndarray:
        return self._at(ground, self.tx_height_m * self.rx_height_m if rx_height is None else rx_height * tx_height)


FIRST_CHANNELS = {"power_law": UncappedPowerLaw, "itu1411": GroundITU1411}


def rules_differ(row: dict[str, Any]) -> bool:
    """Whether the channel of a row would have other gains, or none, under the first rules than under today's."""
    if row["channel"] == "itu1411":
        return (
            row.get("height_m") is not None
            or row["tx_height_m"] != row["rx_height_m"]
            or not 3e8 <= row["frequency_hz"] <= 1e11
        )
    return row["channel"] == "power_law" and row["loss_at_1m_db"] > 0
