"""Quick start: add a rule of your own to the Pyomo model. Here active senders must keep a distance from each other."""

from functools import partial
from itertools import combinations
from math import dist

import pandas as pd
import pyomo.environ as pyo
from pyomo.contrib.solver.solvers.highs import Highs
from scaffold import Example

import d2dopt as d2d

example = Example(__doc__)
problem = d2d.MaxLinks(d2d.random_cell(example.choose(150, tiny=70, full=250), seed=0))


def spaced_out(problem, spacing_m):
    # x[sender, receiver] is 1 for an active link, and y[sender] for an active sender.
    model, xy = d2d.pyomo_model(problem), problem.network.xy
    model.spacing = pyo.ConstraintList()
    for one, other in combinations(model.y, 2):
        if dist(xy[one], xy[other]) < spacing_m:
            model.spacing.add(model.y[one] + model.y[other] <= 1)
    Highs().solve(model)
    return d2d.active_links(model)


# Going through `solve` checks the solver's answer against the exact SINR constraints.
spacings = example.choose(range(0, 151, 15), tiny=(0, 150), full=range(0, 151, 5))
results = [d2d.solve(problem, partial(spaced_out, spacing_m=spacing)) for spacing in spacings]
table = pd.DataFrame(
    {"spacing_m": spacings, "links": [r.objective for r in results], "repaired": [r.repaired for r in results]}
)
print(table.to_string(index=False))

left, right = example.panels(2, size=(5.8, 5.5))
left.plot(table["spacing_m"], table["links"], marker="o")
left.set(xlabel="least distance between senders (m)", ylabel="active links", ylim=0, title="What the rule costs")
middle = len(results) // 2
d2d.plot.network(results[middle], right).set_title(f"Senders at least {spacings[middle]} m apart")
example.save(table)
