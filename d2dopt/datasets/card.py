"""The dataset card: what a reader without d2dopt needs in order to use the columns."""

import json

from d2dopt.datasets.columns import COLUMNS, FORMAT_VERSION, MAX_LINKS, MIN_AGE
from d2dopt.datasets.folder import Folder

_PROBLEMS = {
    MAX_LINKS: """\
Each row is a wireless network, and its label is a set of device-to-device links that can be active in one slot. The
`objective` is their number, or their total weight, and more is better.

A device is in at most one link. At each active receiver the signal, over the sum of the noise, the base station's power
and the power of the other active senders, reaches `sinr_db + margin_db`. At each cellular user the base station's
signal, over the sum of the noise and the power of all active senders, reaches `cellular_sinr_db + margin_db`.

Most instances have several best sets and the label is one of them, so score a model by the value of its own feasible
answer, not by how it matches the label. An `infeasible` instance has no valid set, not even the empty one.""",
    MIN_AGE: """\
Each row is a network of wireless links that share a channel by random access, and its label is each link's probability
of sending. The `objective` is `age_weight * mean(age) + (1 - age_weight) / mean(throughput)`, with ages in slots, and
less is better.

With mean received powers `g[receiver, transmitter]` and the linear threshold `t`, link `j` alone breaks link `i` under
Rayleigh fading with chance `H[i, j] = t g[i, j] / (t g[i, j] + g[i, i])`, where `H[i, i] = 0`. Link `i` succeeds with
chance `s[i] = exp(-t noise / g[i, i]) prod(1 - H[i, j] x[j])`, where `x = p / (1 + p s (1 / arrival_rate - 1))` for the
probabilities `p`. Iterate these two from `s = 0`. Throughput is `x s`, and age is its inverse. This is exact at an
arrival rate of 1, and a mean-field estimate below it.""",
}


def card(folder: Folder) -> str:
    kind = folder.recipe["problem"]
    columns = "\n".join(
        f"| `{name}` | {'list of ' * column.is_list}{column.dtype} | {column.unit} | {column.meaning} |"
        for name, column in ((name, COLUMNS[name]) for name in folder.columns)
    )
    return f"""\
---
configs:
- config_name: default
  data_files: data/*.parquet
---

# A {kind} dataset

Made by d2dopt {folder.library_version}, in format version {FORMAT_VERSION}. The labels are solver-computed,
and each was checked against the exact problem. A label without a proof is kept, since dropping it would bias the set:
see `status`.

`pandas.read_parquet("data")` opens it, as does any Parquet reader. `manifest.json` lists each file with its SHA-256
checksum and its rows by status.

## The problem

{_PROBLEMS[kind]}

## Columns

A column that does not apply to a row is null there. Received power is transmit power times gain, in watts, and `P` dBm
is `10 ** (P / 10) / 1000` W. Where `N` links are given without `given_tx`, link `i` joins devices `i` and `N + i`.

The `itu1411` loss in dB at `d` metres, held flat below 1 m, is `|20 log10(w^2 / (8 pi h1 h2))| + 6 + s log10(d / R)`,
with wavelength `w`, antenna heights `h1` and `h2`, `R = 4 h1 h2 / w`, and `s` = 20 up to `R` and 40 beyond.

| Column | Type | Unit | Meaning |
|---|---|---|---|
{columns}

## Recipe

```json
{json.dumps(folder.recipe, indent=2)}
```
"""
