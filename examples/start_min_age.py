"""Quick start: find the access probabilities that keep data freshest, and check them by simulation."""

import pandas as pd
from scaffold import Example

import d2dopt as d2d

example = Example(__doc__)

# Each sender always has a fresh packet, and sends it with a fixed probability in each slot.
pairs = d2d.random_pairs(links=example.choose(100, tiny=20, full=1_000), seed=0)
problem = d2d.MinAge(pairs, arrival_rate=1.0)

result = d2d.solve(problem)
print(f"Mean age {result.objective:.3f} slots: {result.status}, with a bound of {result.bound:.3f}")
print(f"With one probability for all links it is {d2d.solve(problem, 'aloha').objective:.3f}")

# The simulator plays out arrivals, fading and SINR slot by slot.
policy = result.solution
run = d2d.simulate(problem, policy, slots=example.choose(100_000, tiny=5_000, full=1_000_000), seed=0)
low, high = run.interval("mean_age")
print(f"Simulated: {run.mean_age:.3f} (95% interval {low:.3f} to {high:.3f}); 99th percentile {run.percentile(99):g}")

left, right = example.panels(2, size=(6, 5.5))
d2d.plot.policy(result, left)
right.axline((0, 0), slope=1, color="grey", linewidth=0.8)
right.scatter(policy.age, run.age, s=14)
right.set(xlabel="predicted age (slots)", ylabel="simulated age (slots)", title="Each link's mean age")
example.save(pd.DataFrame({"probability": policy.probabilities, "age": policy.age, "simulated_age": run.age}))
