"""The MaxL paper's figure 4: time against size for the MILP, the greedy baseline and the DBN, with `auto` beside them.

The MILP is the paper's with its rows scaled, on HiGHS in place of CPLEX. A DBN fits one number of devices, so one is
trained briefly for each size, on labels from `search`. Every time includes building the input and verifying the answer.
"""

import pandas as pd
from labelled_cells import FIRST_TEST_SEED, labelled_cells
from scaffold import Example, print_means

import d2dopt as d2d
from d2dopt import learned

example = Example(__doc__)
count = example.choose(20, tiny=2, full=200)
cells, steps = example.choose((400, 300), tiny=(10, 5), full=(20_000, 5_000))

tables = []
for devices in example.choose((50, 100, 150, 200), tiny=(50, 70), full=range(50, 301, 50)):
    training = labelled_cells(cells, devices=devices, method="search")
    dbn = learned.train(learned.DBN(devices=devices), training, steps=steps, pretrain_steps=steps // 10)
    methods = {"MILP": ("milp", {"strengthen": False}), "greedy": "greedy", "DBN": dbn, "auto": "auto"}
    problems = [d2d.MaxLinks(d2d.random_cell(devices, FIRST_TEST_SEED + number)) for number in range(count)]
    tables.append(d2d.compare(problems, methods, workers=0).assign(devices=devices))
table = pd.concat(tables).eval("milliseconds = 1000 * runtime")

print_means(table, "devices", "milliseconds", "method")
print_means(table, "devices", "ratio", "method")
left, right = example.panels(2)
d2d.plot.sweep(table, "devices", "milliseconds", left, yscale="log", ylabel="time (ms)")
d2d.plot.sweep(table, "devices", "ratio", right, ylabel="links over the optimum")
example.save(table)
