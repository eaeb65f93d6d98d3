"""Quick start: a sensor mesh, from its gains to a frame that its devices can run.

Every sensor sends one packet a frame to the gateway, with acknowledgements, hopping over four channels. The frame is
saved by device, and then checked against a later survey in which the fading has changed.
"""

import numpy as np
import pandas as pd
from scaffold import Example

import d2dopt as d2d

example = Example(__doc__)
devices = example.choose(60, tiny=15, full=400)

# With real data, this is d2d.read_site("survey.csv", radio_channel=[15, 20, 25, 26], ...).network.
xy = np.random.default_rng(0).random((devices, 2)) * 10 * np.sqrt(devices)
site = d2d.Network.from_devices(xy, channel=d2d.PowerLaw(3, loss_at_1m_db=40), power_dbm=0, noise_dbm=-95)
site = site.faded(shadowing_db=4, seed=0).on_channels([15, 20, 25, 26])
survey, later = (site.faded(fading="rician", rician_k_db=12, seed=day) for day in (1, 2))

links = d2d.MaxLinks(survey, sinr_db=6, margin_db=3, two_way=True)
frame = d2d.solve_frame(links, gateway=0, hopping=True, time_limit=example.choose(10, tiny=1, full=60))
print(frame, *frame.why_unserved, sep="\n")
print(f"The bound covers {frame.bound_covers}. No device holds more than {frame.largest_queue} packets.")

cells = example.folder / f"{example.name}.csv"
d2d.save(frame, cells, by_device=True)
print("On the later survey,", d2d.check(cells, later))

left, right = example.panels(2, size=(6.5, 5.5))
d2d.plot.routes(frame, left)
d2d.plot.frame(frame, right)
example.save(pd.read_csv(cells))
