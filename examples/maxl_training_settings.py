"""The MaxL paper's tables 3 and 4 and figures 5 and 6: the DBN's depth, batch size and learning rate.

Every run makes the same number of passes over the same cells of 100 devices, and is repeated with a few seeds.
The optimiser is Adam. The paper names none, so its best learning rate, 0.12, need not mean the same step here.
"""

import time
from itertools import product

import numpy as np
import pandas as pd
from labelled_cells import FIRST_TEST_SEED, labelled_cells, marks
from scaffold import Example

from d2dopt import learned, plot

example = Example(__doc__)
training = labelled_cells(example.choose(1_000, tiny=12, full=40_000))
test = labelled_cells(example.choose(300, tiny=4, full=10_000), FIRST_TEST_SEED)
passes, seeds = example.choose((12, range(3)), tiny=(8, range(1)), full=(30, range(5)))
depths = (60, 60), (40, 40, 40), (60, 60, 60)
batch_sizes = example.choose((16, 32, 64), tiny=(16,), full=(16, 32, 64, 128))
rates = example.choose((0.003, 0.02, 0.12), tiny=(0.01, 0.12), full=(0.001, 0.003, 0.01, 0.03, 0.06, 0.12, 0.3))
histories = []


def experiment(varied, seed, hidden=(60, 60), batch_size=64, learning_rate=0.01):
    model, steps = learned.DBN(hidden=hidden, seed=seed), passes * len(training) // batch_size
    options = {"batch_size": batch_size, "learning_rate": learning_rate, "seed": seed}
    began = time.process_time()
    learned.train(model, training, steps=steps, pretrain_steps=steps // 10, **options)
    seconds = time.process_time() - began
    settings = {"varied": varied, "layers": f"{len(hidden)} x {hidden[0]}", **options}
    histories.append(pd.DataFrame(model.record["history"]).assign(**settings))
    return settings | {"seconds": seconds} | marks(model, test)


learned.train(learned.DBN(), training[:10], steps=1, pretrain_steps=1)  # Keeps torch's start-up out of the times.
rows = [experiment("depth", seed, hidden) for hidden, seed in product(depths, seeds)]
for size, rate, seed in product(batch_sizes, rates, seeds):
    rows.append(experiment("steps", seed, batch_size=size, learning_rate=rate))
table = pd.DataFrame(rows)
means = table.drop(columns="seed").groupby(["varied", "layers", "batch_size", "learning_rate"]).mean()
print(means.to_string(float_format="{:.4g}".format))

# Nearly every entry of a label is zero, so accuracy flatters even a model that switches nothing on.
links = np.mean([len(label) for _, label in test])
print(f"With every link off, accuracy is {1 - links / 100:.2%} per device and {1 - links / (100 * 99):.2%} per pair")

depth, loss, seconds = example.panels(3, size=(4.6, 4.2))
curves, tuned = pd.concat(histories).query("varied == 'depth' and step > 0"), table.query("varied == 'steps'")
plot.sweep(curves, "step", "loss", depth, by="layers", ylabel="training loss per candidate sender")
plot.sweep(tuned, "learning_rate", "loss", loss, by="batch_size", xscale="log", ylabel="test loss per device")
plot.sweep(
    tuned, "learning_rate", "seconds", seconds, by="batch_size", xscale="log", ylim=0, ylabel="training time (s)"
)
example.save(table)
