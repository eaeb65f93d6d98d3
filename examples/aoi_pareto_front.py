"""The AoI paper's figure 9: the trade between mean age and mean throughput, on one layout of 300 links.

Each point is a solve at one age weight, from 1 down to 1e-5. At weight 0 some links stay silent for ever, so the age is
infinite; a dotted line marks that throughput.
"""

import numpy as np
import pandas as pd
from scaffold import Example, print_means

import d2dopt as d2d
from d2dopt import learned

example = Example(__doc__)
problem = d2d.MinAge(d2d.random_pairs(example.choose(300, tiny=40, full=300), seed=0))
weights = np.geomspace(1, 1e-5, example.choose(21, tiny=3, full=201))

fronts = {
    "auto": d2d.pareto_front(problem, "auto", age_weights=[*weights, 0]),
    "spatial scheduler": d2d.pareto_front(problem, learned.pretrained("spatial"), age_weights=weights),
    "ALOHA": d2d.pareto_front(problem, "aloha", age_weights=weights),
    "iterative": d2d.pareto_front(problem, "iterative", age_weights=weights, subproblem="root"),
}
table = pd.concat(front.drop(columns="policy").assign(method=name) for name, front in fronts.items())

for column in ("objective", "mean_age", "mean_throughput"):
    print_means(table[table["age_weight"].isin([*weights[::4], 0])], "age_weight", column, "method")
d2d.plot.pareto_front(fronts, example.panels(1, (7, 4.8)))
example.save(table)
