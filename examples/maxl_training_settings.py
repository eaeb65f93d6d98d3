"""The MaxL paper's tables 3 and 4 and figures 5 and 6: the DBN's depth, batch size and learning rate.

Every run makes the same number of passes over the same cells of 100 devices. The optimiser is Adam; the paper names
none, so its best learning rate, 0.12, is included but need not mean the same step.
"""

import time
from itertools import product

import numpy as np
import pandas as pd
from labelled_cells import FIRST_TEST_SEED, labelled_cells, marks
from scaffold import Example, draw_means

from d2dopt import learned

example = Example(__doc__)
training = labelled_cells(example.choose(1_000, tiny=12, full=40_000))
test = labelled_cells(example.choose(300, tiny=4, full=10_000), FIRST_TEST_SEED)
passes = example.choose(16, tiny=8, full=30)
histories = []


def experiment(varied, hidden=(60, 60), batch_size=64, learning_rate=0.01):
    model, layers, steps = (
        learned.DBN(hidden=hidden),
        f"{len(hidden)} x {hidden[0]}",
        passes * len(training) // batch_size,
    )
    began = time.process_time()
    learned.train(
        model, training, steps=steps, batch_size=batch_size, learning_rate=learning_rate, pretrain_steps=steps // 10
    )
    settings = {"varied": varied, "layers": layers, "batch_size": batch_size, "learning_rate": learning_rate}
    seconds = time.process_time() - began
    histories.append(pd.DataFrame(model.record["history"]).assign(**settings))
    return settings | {"seconds": seconds} | marks(model, test)


learned.train(learned.DBN(), training[:10], steps=1, pretrain_steps=1)  # Keeps torch's start-up out of the times.
rows = [experiment("depth", hidden) for hidden in ((60, 60), (40, 40, 40), (60, 60, 60))]
grid = example.choose(
    ((16, 32, 64), (0.003, 0.02, 0.12)), tiny=((16,), (0.01, 0.12)), full=((16, 32, 64), np.geomspace(0.001, 0.3, 8))
)
rows += [experiment("steps", batch_size=size, learning_rate=rate) for size, rate in product(*grid)]
table = pd.DataFrame(rows)
print(table.to_string(index=False, float_format="{:.4g}".format))

# Nearly every entry of a label is zero, so accuracy flatters even a model that switches nothing on.
links = np.mean([len(label) for _, label in test])
print(f"With every link off, accuracy is {1 - links / 100:.2%} per device and {1 - links / (100 * 99):.2%} per pair")

depth, loss, seconds = example.panels(3, size=(4.6, 4.2))
curves, tuned = pd.concat(histories).query("varied == 'depth' and step > 0"), table.query("varied == 'steps'")
draw_means(depth, curves, "step", "loss", "layers", ylabel="training loss per candidate sender", title="Figure 5")
draw_means(
    loss, tuned, "learning_rate", "loss", "batch_size", xscale="log", ylabel="test loss per device", title="Figure 6a"
)
draw_means(
    seconds,
    tuned,
    "learning_rate",
    "seconds",
    "batch_size",
    xscale="log",
    ylim=0,
    ylabel="training time (s)",
    title="Figure 6b",
)
example.save(table)
