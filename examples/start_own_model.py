"""Quick start: train a model of your own, here a linear one, and compare it with the baselines.

A method is any function of the problem. This one returns a score for each candidate link. `solve` accepts links in
that order while they fit, so even a poor model gives a feasible schedule.
"""

import numpy as np
from scaffold import Example

import d2dopt as d2d
from d2dopt import learned

example = Example(__doc__)
devices = example.choose(150, tiny=80, full=200)


def cells(seeds):
    return [d2d.MaxLinks(d2d.random_cell(devices, seed)) for seed in seeds]


def features(problem):
    """For each candidate, how much of what they can bear it takes from other links, and they from it."""
    tensors = {name: one.numpy() for name, one in learned.to_tensors(problem).items()}
    threshold = 10 ** (tensors["sinr_db"] / 10)
    share = np.where(tensors["shared"], 1, tensors["inr"] / (tensors["snr"] / threshold - 1)[:, None]).clip(0, 1)
    cellular = (tensors["cellular_inr"] / tensors["cellular_snr"][:, None]).sum(axis=0) * threshold * len(share)
    loads = np.column_stack([share.sum(axis=0), share.sum(axis=1), cellular])
    return np.column_stack([np.log1p(loads), np.ones(len(share))])


def in_best_schedule(problem):
    return learned.to_tensors(problem, d2d.solve(problem))["y"].numpy()


training = cells(range(example.choose(200, tiny=10, full=5_000)))
inputs, targets = (np.concatenate([part(problem) for problem in training]) for part in (features, in_best_schedule))
coefficients = np.linalg.lstsq(inputs, targets)[0]

methods = {
    "linear model": lambda problem: features(problem) @ coefficients,
    "greedy": "greedy",
    "random order": lambda problem: np.random.default_rng(0).random(len(problem.candidates)),
    "search": "search",
    "auto": "auto",
}
# With workers=0 the runs stay in this process. The default, a worker process, survives a crash or a hang.
table = d2d.compare(cells(range(10_000, 10_000 + example.choose(200, tiny=5, full=2_000))), methods, workers=0)
summary = d2d.summarise(table, baseline="greedy")
print(summary[["ratio", "runtime", "difference", "difference_low", "difference_high"]].to_string())

left, right = example.panels(2)
d2d.plot.performance_profile(table, left).set(xlim=(1, 2.5), title=f"Links, at {devices} devices")
d2d.plot.performance_profile(table, right, by="runtime").set_title("Time to the best schedule")
example.save(table)
