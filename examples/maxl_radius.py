"""The MaxL paper's figure 9: links against the radius in which the devices lie, for three powers of the base station.

Noise is negligible here, so scaling a whole cell changes no SINR. Any trend with the radius therefore needs an
assumption about what stays fixed, and the paper gives none. We try three. They agree at 100 devices in 250 m.
"""

from itertools import product
from math import log10

import pandas as pd
from scaffold import Example, print_means

import d2dopt as d2d

example = Example(__doc__)
seeds = range(example.choose(100, tiny=2, full=2_000))
radii = example.choose((50, 100, 150, 200, 250), tiny=(100, 250), full=range(25, 251, 25))


def scaled_cell(radius_m, seed, base_power_dbm):
    return d2d.random_cell(100, seed, radius_m=radius_m, base_power_dbm=base_power_dbm)


def fixed_cell(radius_m, seed, base_power_dbm):
    """The devices shrink towards the base station, while the cellular user stays anywhere within 250 m."""
    cell = d2d.random_cell(100, seed, radius_m=250)
    return d2d.Network.from_devices(
        cell.xy * radius_m / 250,
        channel=d2d.PowerLaw(exponent=3),
        power_dbm=10,
        noise_dbm=-100,
        base_station=(0, 0),
        base_power_dbm=base_power_dbm,
        cellular_users=cell.cellular.user_xy,
    )


def fixed_density(radius_m, seed, base_power_dbm):
    return d2d.random_cell(round(100 * (radius_m / 250) ** 2), seed, radius_m=radius_m, base_power_dbm=base_power_dbm)


assumptions = {
    "100 devices, the whole cell scales": scaled_cell,
    "100 devices, in a cell of 250 m": fixed_cell,
    "A fixed density of devices": fixed_density,
}
rows = []
for assumption, watts, radius_m, seed in product(assumptions, (0.5, 1.0, 1.5), radii, seeds):
    result = d2d.solve(d2d.MaxLinks(assumptions[assumption](radius_m, seed, 30 + 10 * log10(watts))))
    rows.append((assumption, f"{watts} W", radius_m, seed, result.objective, result.status))
table = pd.DataFrame(rows, columns=["assumption", "base_station", "radius_m", "seed", "links", "status"])

print_means(table, "radius_m", "links", ["assumption", "base_station"])
for ax, (assumption, own) in zip(example.panels(3, (4.4, 4.2)), table.groupby("assumption", sort=False), strict=True):
    d2d.plot.sweep(own, "radius_m", "links", ax, by="base_station", xlabel="radius (m)", ylim=(0, 18), title=assumption)
example.save(table)
