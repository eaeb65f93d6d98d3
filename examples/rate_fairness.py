"""Sum rate: proportional fairness over many slots, by reweighting.

The greatest sum rate starves the same links in every slot. Weighting each link by the inverse of its mean rate so far
maximises the sum of the logarithms of the long-run rates instead, so that every link gets its turn.
"""

import numpy as np
import pandas as pd
from scaffold import Example

import d2dopt as d2d

example = Example(__doc__)
links, slots = example.choose((50, 1_000), tiny=(20, 60), full=(50, 20_000))
network = d2d.random_pairs(links, seed=0)


def mean_rates(method, fair):
    total = np.zeros(links)
    for slot in range(slots):
        weights = 1 / (total + 0.1) if fair else None
        schedule = d2d.solve(d2d.SumRate(network, weights, snr_gap_db=6), method, seed=slot).solution
        total[schedule.links[:, 0]] += schedule.rate  # The sender of pair i is device i.
    return total / slots


policies = {"greatest sum": ("search", False), "fair, search": ("search", True), "fair, FPLinQ": ("fplinq", True)}
table = pd.DataFrame({name: mean_rates(*policy) for name, policy in policies.items()})
geometric_mean = table.prod() ** (1 / links)
print(pd.DataFrame({"sum": table.sum(), "geometric mean": geometric_mean, "least": table.min()}).to_string())

ax = example.panels(1, size=(6, 4.2))
for name, rates in table.items():
    ax.ecdf(rates, label=name)
ax.set(xlabel="mean rate (bit/s/Hz)", ylabel="share of links", title=f"{links} links over {slots:,} slots")
ax.legend(loc="lower right")
example.save(table)
