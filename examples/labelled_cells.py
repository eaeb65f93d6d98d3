"""What the examples that train a DBN share: cells with their schedules, and the marks that a model earns on them."""

import numpy as np
import pandas as pd

import d2dopt as d2d

FIRST_TEST_SEED = 1_000_000


def labelled_cells(count, first_seed=0, devices=100, method="auto"):
    """(problem, schedule) pairs, as `learned.train` takes them."""
    problems = [d2d.MaxLinks(d2d.random_cell(devices, first_seed + number)) for number in range(count)]
    return [(problem, d2d.solve(problem, method).solution) for problem in problems]


def marks(model, cells):
    """`loss` and `accuracy` judge the raw outputs, one per device. The others judge the verified schedule."""
    rows = []
    for problem, label in cells:
        result = d2d.solve(problem, model)
        chance, sends = np.zeros((2, problem.network.devices))
        chance[problem.candidates[:, 0]] = result.proposal
        sends[label.links[:, 0]] = 1
        rows.append(
            {
                "loss": -np.log(np.where(sends, chance, 1 - chance).clip(1e-12)).mean(),
                "accuracy": np.mean((chance > 0.5) == sends),
                "same_as_label": np.array_equal(result.solution.links, label.links),
                "optimal": result.objective >= len(label),
                "links": result.objective,
            }
        )
    means = pd.DataFrame(rows).mean().to_dict()
    return means | {"share_of_optimum": means["links"] / np.mean([len(label) for _, label in cells])}
