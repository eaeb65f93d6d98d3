"""From nothing to a paper's figure: generate labelled networks, train a small graph network on them, and compare it
with the baselines and the proved optimum across sizes, most of them larger than any that it was trained on.
"""

import tempfile

import torch
from scaffold import Example
from torch.utils.data import DataLoader

import d2dopt as d2d
from d2dopt import datasets, learned

example = Example(__doc__)
rows, epochs, layouts = example.choose((1_500, 8, 30), tiny=(200, 4, 4), full=(50_000, 20, 1_000))
sizes = example.choose((10, 20, 30, 45, 60), tiny=(10, 20), full=(10, 20, 30, 45, 60, 80))
torch.manual_seed(0)
torch.set_num_threads(1)


class Scheduler(torch.nn.Module):
    """In each round a link learns of the links that disturb it, and of those that it disturbs."""

    def __init__(self, width=32, rounds=4):
        super().__init__()
        self.first, self.last = torch.nn.Linear(3, width), torch.nn.Linear(width, 1)
        self.rounds = torch.nn.ModuleList(torch.nn.Linear(3 * width, width) for _ in range(rounds))

    def forward(self, batch):
        snr, inr = batch["snr"], batch["inr"]
        # The share of a link's rate that another takes away. It is zero to and from the links that pad a batch.
        loss = 1 - (torch.log1p(snr[..., None] / (1 + inr)) + 1e-6) / (torch.log1p(snr[..., None]) + 1e-6)
        coupling = loss**4
        state = self.first(torch.stack([torch.log1p(snr) / 10, coupling.sum(-1), coupling.sum(-2)], -1)).tanh()
        for layer in self.rounds:
            state = state + layer(torch.cat([state, coupling @ state, coupling.mT @ state], -1)).tanh()
        return self.last(state)[..., 0]


model = Scheduler()
optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
with tempfile.TemporaryDirectory() as folder:
    data = datasets.generate("sum-rate", folder, count=rows, links=(10, 30), side_m=(250, 500), snr_gap_db=6, workers=0)
    for epoch in range(epochs):
        for batch in DataLoader(data, batch_size=16, shuffle=True, collate_fn=learned.collate):
            real = batch["valid"]
            loss = torch.nn.functional.binary_cross_entropy_with_logits(model(batch)[real], batch["y"][real])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


@torch.no_grad()
def ours(problem):
    return model(learned.to_tensors(problem)) > 0  # A mask, which is the schedule.


problems = [d2d.SumRate(d2d.random_pairs(links, seed), snr_gap_db=6) for links in sizes for seed in range(layouts)]
table = d2d.compare(problems, ["auto", ours, "fplinq", "greedy", "itlinq"], workers=0)
summary = d2d.summarise(table, baseline="fplinq", by="links")
print(summary[["optimal", "matched", "ratio", "ratio_low", "ratio_high", "runtime"]].round(4).to_string())

left, right = example.panels(2)
d2d.plot.sweep(table, "links", "ratio", left, ylabel="sum rate over the optimum")
d2d.plot.sweep(table, "links", "runtime", right, yscale="log")
example.save(table)
