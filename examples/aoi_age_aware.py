"""Beyond the AoI paper: policies that see the current ages do far better than the best fixed probabilities.

Under threshold access each sender knows only its own age. Max-weight knows them all, and picks each slot's links.
"""

from itertools import product

import pandas as pd
from scaffold import Example, print_means

import d2dopt as d2d

example = Example(__doc__)
sizes = example.choose((100, 200, 300, 400, 500), tiny=(50, 100), full=range(100, 1_001, 100))
count, slots = example.choose((3, 5_000), tiny=(1, 500), full=(100, 50_000))

rows = []
for links, seed in product(sizes, range(count)):
    problem = d2d.MinAge(d2d.random_pairs(links, seed))
    policies = {
        "best fixed probabilities": d2d.solve(problem).solution,
        "threshold access": d2d.threshold_access(problem),
        "max-weight": d2d.max_weight(problem),
    }
    runs = {name: d2d.simulate(problem, policy, slots, seed=seed) for name, policy in policies.items()}
    rows += [(links, seed, name, run.mean_age, run.percentile(99), run.mean_throughput) for name, run in runs.items()]
table = pd.DataFrame(rows, columns=["links", "seed", "policy", "mean_age", "percentile_99", "mean_throughput"])

print_means(table, "links", "mean_age", "policy")
left, right = example.panels(2)
d2d.plot.sweep(table, "links", "mean_age", left, by="policy", ylabel="simulated mean age (slots)", ylim=0)
d2d.plot.age_distribution(runs, right).set_title(f"One layout of {links} links")
example.save(table)
