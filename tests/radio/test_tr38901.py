import numpy as np
import pytest

import d2dopt as d2d

RADIO = {"power_dbm": 10, "noise_dbm": -100}
# From Sionna 2.2.0 at 3.5 GHz and the usual heights: distances, the loss in sight and hidden, the chance of being in
# sight, and the spread of the shadowing in sight and hidden.
OFFICE = [3, 20, 120], [52.917, 65.8266, 79.2522], [52.917, 80.7595, 110.4822]
SIONNA = {
    "UMi": ([15, 80, 1200], [69.2491, 83.2974, 122.3144], [77.6393, 101.2538, 142.6841], [1, 0.309, 0.015], [4, 7.82]),
    "UMa": ([15, 80, 1200], [70.6775, 81.1447, 112.5723], [80.9029, 99.4965, 144.759], [1, 0.4427, 0.015], [4, 6]),
    "InH": (*OFFICE, [1, 0.8091, 0.3861], [3, 8.03]),
    "InH-mixed": (*OFFICE, [0.6818, 0.2115, 0.0098], [3, 8.03]),
}


def loss_db(environment, distances, copies=1, height_m=None, **options):
    """From a station to devices that stand together at each distance, as [distance, copy]."""
    xy = np.column_stack([np.repeat(distances, copies), np.zeros(len(distances) * copies)])
    channel, cell = d2d.TR38901(environment, **options), {"base_station": (0, 0), "base_power_dbm": 30}
    network = d2d.Network.from_devices(xy, channel=channel, height_m=height_m, **cell, **RADIO)
    return -10 * np.log10(network.cellular.at_devices_w).reshape(-1, copies)


@pytest.mark.parametrize("environment", SIONNA)
def test_loss_line_of_sight_and_shadowing_agree_with_sionna(environment):
    distances, in_sight, hidden, chance, spreads = SIONNA[environment]
    for sight, right, spread in zip((True, False), (in_sight, hidden), spreads, strict=True):
        loss = loss_db(environment, distances, line_of_sight=sight, shadowing=False)
        assert loss.ravel() == pytest.approx(right, abs=1e-4)
        shadow = loss_db(environment, distances, 10_000, line_of_sight=sight) - loss
        assert (shadow.mean(), shadow.std()) == pytest.approx((0, spread), abs=0.15)
    drawn = loss_db(environment, distances, 20_000, shadowing=False)
    told_apart = np.not_equal(in_sight, hidden)
    seen = (drawn < np.add(in_sight, hidden)[:, None] / 2).mean(axis=1)
    assert seen[told_apart] == pytest.approx(np.array(chance)[told_apart], abs=0.012)


def test_a_high_terminal_in_a_macrocell_draws_its_environment_height():
    loss = loss_db("UMa", [600], 20_000, 22.5, line_of_sight=True, shadowing=False)
    values, counts = np.unique(loss.round(4), return_counts=True)
    assert values == pytest.approx([100.0008, 105.953], abs=1e-4)  # Sionna's two values.
    c = 0.95**1.5 * 1.25 * 6**3 * np.exp(-4)
    assert counts[1] / 20_000 == pytest.approx(c / (1 + c) / 4, abs=0.01)
    assert (loss_db("UMa", [600], 20_000, 22.5, shadowing=False) < 110).mean() == pytest.approx(0.1678, abs=0.01)


def test_the_draws_never_change():
    """Datasets store only the seed, so these values hold for every release."""
    xy = [(0, 0), (40, 10), (15, 0), (70, -20)]
    losses = {
        "UMi": [74.9601658274, 72.5112461904, 99.6320697878, 81.9957225874],
        "UMa": [71.6274131688, 71.134077323, 94.1103654402, 78.6629699288],
        "InH": [67.3123802175, 73.3391580725, 75.4618016391, 66.8544263702],
        "InH-mixed": [67.3123802175, 73.3391580725, 102.0747103655, 66.8544263702],
    }
    for environment, stored in losses.items():
        network = d2d.Network.from_pairs(xy[:2], xy[2:], channel=d2d.TR38901(environment, seed=7), **RADIO)
        assert -10 * np.log10(network.link_gains()).ravel() == pytest.approx(stored, abs=1e-9)


def test_draws_are_reciprocal_and_differ_between_layouts_and_seeds():
    def shadow(shift, seed):
        xy, devices = d2d.random_cell(60, seed=0).xy + shift, np.arange(60)
        channels = (d2d.TR38901("UMi", line_of_sight=True, shadowing=on, seed=seed) for on in (True, False))
        gains = (d2d.Network.from_devices(xy, channel=one, **RADIO).paths.between(devices, devices) for one in channels)
        return np.log(np.divide(*gains))

    first = shadow(0, 0)
    assert np.array_equal(first, first.T)
    assert shadow(1e-11, 0) == pytest.approx(first)
    for other in (shadow(1, 0), shadow(0, 1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.08


def test_candidates_are_the_links_that_work_alone():
    network = d2d.random_cell(80, 0, radius_m=2_000, channel=d2d.TR38901("UMi"), base_power_dbm=None, cellular_users=0)
    works = (network.paths.between(np.arange(80), np.arange(80)) >= 1e-10) & ~np.eye(80, dtype=bool)
    assert works.any()
    assert np.array_equal(d2d.MaxLinks(network).candidates, np.argwhere(works))


def test_a_short_path_has_the_loss_of_the_least_distance():
    assert np.ptp(loss_db("UMi", [0, 4, 10], line_of_sight=True, shadowing=False)) == 0


def placed(environment, xy=((0, 0), (50, 0), (0, 50)), **options):
    return d2d.Network.from_devices(xy, channel=d2d.TR38901(environment), **RADIO, **options)


def test_two_masts_may_send_where_neither_listens():
    assert placed("UMa", height_m=[25, 25, 1.5], links=[(0, 2), (1, 2)]).devices == 3


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: d2d.TR38901("RMa"), "one of UMi, UMa, InH, InH-mixed"),
        (lambda: d2d.TR38901("UMi", 3.5), "from 0.5e9 to 100e9"),
        (lambda: d2d.TR38901("UMi", 140e9), "from 0.5e9 to 100e9"),
        (lambda: placed("UMi", height_m=1), "at least 1.5 m"),
        (lambda: placed("UMa", height_m=[25, 25, 1.5]), "lower end .* up to 22.5 m"),
        (lambda: placed("UMa", height_m=[25, 2, 2], base_station=(9, 9), base_power_dbm=30), "lower end"),
        (lambda: placed("UMa", height_m=[400, 2, 2]), "up to 150 m"),
        (lambda: placed("UMi", base_station=(6_000, 0), base_power_dbm=30), "up to 5000 m"),
        (lambda: d2d.random_cell(2_000, 0, radius_m=80, channel=d2d.TR38901("InH")), "up to 150 m"),
    ],
)
def test_the_range_of_validity_is_enforced(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
