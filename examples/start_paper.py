"""From nothing to a paper's figure: generate labelled networks, train a small graph network on them, and compare it
with the baselines and the proved optimum across sizes, some of them larger than any that it was trained on.
"""

import tempfile

import torch
from scaffold import Example
from torch import nn
from torch.utils.data import DataLoader

import d2dopt as d2d
from d2dopt import datasets, learned

example = Example(__doc__)
rows, epochs, layouts = example.choose((1_500, 6, 30), tiny=(160, 3, 4), full=(50_000, 20, 1_000))
sizes = example.choose((10, 20, 30, 45, 60), tiny=(10, 20), full=(10, 20, 30, 45, 60, 80))
torch.manual_seed(0)
torch.set_num_threads(1)


class Scheduler(nn.Module):
    """In each round a link revises its odds of sending, from the interference that it suffers and that it causes."""

    def __init__(self, width=32, rounds=8):
        super().__init__()
        layers = [nn.Sequential(nn.Linear(4, width), nn.SiLU(), nn.Linear(width, 1)) for _ in range(rounds)]
        self.rounds = nn.ModuleList(layers)

    def forward(self, batch):
        snr, inr = batch["snr"], batch["inr"]  # Both are zero for the links that pad a batch.
        odds = torch.zeros_like(snr)
        for layer in self.rounds:
            on = odds.sigmoid()
            heard = 1 + (inr * on[..., None, :]).sum(-1)
            sinr = snr / heard
            caused = ((inr / heard[..., None]).log1p() * (on * sinr / (1 + sinr))[..., None]).sum(-2)
            odds = odds + layer(torch.stack([sinr.log1p() / 5, caused.log1p(), snr.log1p() / 10, on], -1))[..., 0]
        return odds


model = Scheduler()
optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
slowing = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
with tempfile.TemporaryDirectory() as folder:
    data = datasets.generate("sum-rate", folder, count=rows, links=(10, 30), side_m=(200, 500), snr_gap_db=6, workers=0)
    for _ in range(epochs):
        for batch in DataLoader(data, batch_size=16, shuffle=True, collate_fn=learned.collate):
            real = batch["valid"]
            optimiser.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(batch)[real], batch["y"][real]).backward()
            optimiser.step()
        slowing.step()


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
