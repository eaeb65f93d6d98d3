"""Quick start: schedule your own site from two tables. Those in site/ describe a made-up warehouse.

devices.csv has names, positions, roles and powers. links.csv has the wanted links, with what each is worth and how
many slots it needs.
"""

from pathlib import Path

import pandas as pd
from scaffold import Example

import d2dopt as d2d

example = Example(__doc__)
tables = Path(__file__).with_name("site")

# A file has no default physics: state whatever its columns do not.
site = d2d.read_site(
    tables / "devices.csv",
    links=tables / "links.csv",
    channel=d2d.PowerLaw(exponent=3.5, loss_at_1m_db=40),
    noise_dbm=-100,
)
print(*site.notes, sep="\n")

# One slot: the most valuable links that work together, and why each of the others is off.
problem = site.max_links(sinr_db=10, cellular_sinr_db=10)
result = d2d.solve(problem)
print(f"\nOne slot holds a weight of {result.objective:g} ({result.status})", *d2d.explain(result), sep="\n")

# A frame: the fewest slots that give each link its demand. At full size every link wants a hundred times as much.
frame = d2d.solve_frame(problem, site.demand * example.choose(1, tiny=1, full=100))
print(f"\nServing every link that can work takes {len(frame)} slots ({frame.status})")

left, right = example.panels(2, size=(6.5, 5.5))
d2d.plot.network(result, left)
d2d.plot.frame(frame, right)
rows = [
    (number, sender, receiver, sinr_db)
    for number, slot in enumerate(frame.slots)
    for (sender, receiver), sinr_db in zip(slot.names, slot.sinr_db, strict=True)
]
example.save(pd.DataFrame(rows, columns=["slot", "sender", "receiver", "sinr_db"]))
