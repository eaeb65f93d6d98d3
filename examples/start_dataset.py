"""Quick start: make a labelled dataset, then use it as another project would, with pandas alone."""

import numpy as np
import pandas as pd
from scaffold import Example, print_means

from d2dopt import datasets, plot

example = Example(__doc__)
count = example.choose(3_000, tiny=30, full=1_000_000)
folder = example.folder / f"cells-{count}"

# A tuple is a range to draw from, and a list is a choice. An interrupted run resumes when it is started again.
dataset = datasets.generate("max-links", folder, count=count, seed=0, devices=(50, 120), sinr_db=[7, 10, 13])
datasets.verify(folder)
print(f"{dataset.statuses} in {folder}, whose README.md describes each column")

# From here on, d2dopt only draws.
rows = pd.read_parquet(folder / "data").sort_values("sinr_db")
print(rows["split"].value_counts().to_dict())


def link_lengths(row):
    xy = np.column_stack([row.device_x, row.device_y])
    return np.linalg.norm(xy[row.link_tx] - xy[row.link_rx], axis=1)


rows["rounded_devices"] = rows["devices"].round(-1)
print_means(rows, "rounded_devices", "objective", "sinr_db")
left, right = example.panels(2)
plot.sweep(rows, "rounded_devices", "objective", left, by="sinr_db", xlabel="devices", ylabel="links in the label")
left.legend(title="threshold (dB)")
right.hist(np.concatenate([link_lengths(row) for row in rows.itertuples()]), bins=40)
right.set(xlabel="length (m)", ylabel="active links")
example.save(rows[["instance", "split", "devices", "sinr_db", "objective", "bound", "status"]])
