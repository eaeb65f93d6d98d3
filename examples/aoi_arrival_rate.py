"""The AoI paper's figures 6 and 7: mean age against the arrival rate, at 100 and 400 links.

We read the captions' weight of 0 as age weight 1. Below arrival rate 1 the model's ages are estimates, so the plot
shows simulated ones; the table has both. `solve` lowers any method's probabilities if they risk collapse.
"""

from itertools import product

import pandas as pd
from scaffold import Example, print_means

import d2dopt as d2d
from d2dopt import learned

example = Example(__doc__)
sizes = example.choose((100, 400), tiny=(20, 40), full=(100, 400))
rates = example.choose((0.05, 0.1, 0.2, 0.4, 0.7, 1), tiny=(0.1, 1), full=(0.02, 0.05, *(k / 10 for k in range(1, 11))))
count, slots = example.choose((8, 10_000), tiny=(1, 2_000), full=(1_000, 50_000))
methods = {
    "auto": "auto",
    "spatial scheduler": learned.pretrained("spatial"),
    "ALOHA": "aloha",
    "adaptive ALOHA": "adaptive_aloha",
}

rows = []
for links, seed in product(sizes, range(count)):
    saturated = d2d.MinAge(d2d.random_pairs(links, seed))
    optimum = d2d.solve(saturated).objective
    for rate, name in product(rates, methods):
        problem = saturated.at(arrival_rate=rate)
        result = d2d.solve(problem, methods[name])
        age = d2d.simulate(problem, result.solution, slots, seed=seed).mean_age
        rows.append((links, seed, rate, name, result.objective, age, age / optimum, result.repaired))
columns = ["links", "seed", "arrival_rate", "method", "predicted_age", "simulated_age", "relative_age", "repaired"]
table = pd.DataFrame(rows, columns=columns)

for column in ("predicted_age", "simulated_age", "repaired"):
    print_means(table, "arrival_rate", column, ["links", "method"])
# Dividing by each layout's own optimum takes the spread between layouts out of the bands.
for ax, (links, own) in zip(example.panels(2), table.groupby("links"), strict=True):
    d2d.plot.sweep(own, "arrival_rate", "relative_age", ax, xscale="log")
    ax.set(ylabel="simulated age over the optimum at rate 1", title=f"{links} links")
example.save(table)
