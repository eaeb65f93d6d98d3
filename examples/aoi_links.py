"""The AoI paper's figure 5: mean age against the number of links, at arrival rate 1 and age weight 1.

`auto` is the certified optimum, which the paper does not have. One spatial scheduler serves every size, where the
paper trains one for each. Adaptive ALOHA is our reading of a baseline that the paper does not define.
"""

import pandas as pd
from scaffold import Example, print_means

import d2dopt as d2d
from d2dopt import learned

example = Example(__doc__)
count = example.choose(40, tiny=2, full=1_000)
methods = {
    "auto": "auto",
    "spatial scheduler": learned.pretrained("spatial"),
    "ALOHA": "aloha",
    "adaptive ALOHA": "adaptive_aloha",
    "iterative": ("iterative", {"subproblem": "root"}),  # The same steps as on CVXPY, far sooner.
}

tables = []
for links in example.choose((100, 200, 300, 400, 500), tiny=(70, 100), full=range(100, 501, 50)):
    problems = [d2d.MinAge(d2d.random_pairs(links, seed)) for seed in range(count)]
    tables.append(d2d.compare(problems, methods, workers=0).assign(links=links))
table = pd.concat(tables).eval("percent_over_optimum = 100 * (ratio - 1)")

print_means(table, "links", "objective", "method")
print_means(table, "links", "percent_over_optimum", "method")
left, right = example.panels(2)
d2d.plot.sweep(table, "links", "objective", left, ylabel="mean age (slots)")
d2d.plot.sweep(table, "links", "percent_over_optimum", right, ylabel="age over the optimum (%)")
right.get_legend().remove()
example.save(table)
