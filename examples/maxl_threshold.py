"""The MaxL paper's figure 8: links against the SINR threshold, for three powers of the base station.

We take 100 devices and hold the cellular user's threshold at 10 dB. The steps of 3 dB match the doubling from 0.5 W
to 1 W, so the two influences can be compared.
"""

from itertools import product
from math import log10

import pandas as pd
from scaffold import Example, print_means

import d2dopt as d2d

example = Example(__doc__)
devices, seeds = example.choose((100, range(100)), tiny=(50, range(3)), full=(100, range(2_000)))

rows = []
for watts, sinr_db, seed in product((0.5, 1.0, 1.5), (4, 7, 10, 13, 16, 19), seeds):
    cell = d2d.random_cell(devices, seed, base_power_dbm=30 + 10 * log10(watts))
    result = d2d.solve(d2d.MaxLinks(cell, sinr_db=sinr_db, cellular_sinr_db=10))
    rows.append((f"{watts} W", sinr_db, seed, result.objective, result.status))
table = pd.DataFrame(rows, columns=["base_station", "sinr_db", "seed", "links", "status"])

print_means(table, "sinr_db", "links", "base_station")
print(f"{(table['status'] == 'optimal').sum()} of {len(table)} are proved optimal")
d2d.plot.sweep(
    table, "sinr_db", "links", example.panels(1, (6.5, 4.5)), by="base_station", xlabel="threshold (dB)", ylim=0
)
example.save(table)
