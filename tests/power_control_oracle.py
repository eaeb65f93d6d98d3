"""MaxLinks with power control from its definition, in milliwatts and 60 digits. It shares no code with the package."""

from dataclasses import dataclass, replace
from decimal import Decimal, localcontext
from functools import cached_property

import numpy as np
from link_oracle import Instance, random_instance

ROUNDING_DB = 1e-11


@dataclass
class PowerInstance(Instance):
    def problem(self, shift_db=0.0):
        return replace(super().problem(shift_db), power_control=True)

    @cached_property
    def _exact(self):
        noise = max(Decimal(10 ** (self.noise_dbm / 10)), Decimal("1e-400"))
        caps = [Decimal(power) for power in 10 ** (self.power_dbm / 10)]
        gain = [[Decimal(one) for one in row] for row in self.gain.tolist()]
        return gain, caps, [noise + row[-1] * caps[-1] for row in gain], noise

    def feasible(self, links, extra_db=-ROUNDING_DB):
        """Whether the linear program in the powers has a solution. If so, the vertex with every SINR tight is one."""
        links = [tuple(link) for link in links]
        if len({device for link in links for device in link}) < 2 * len(links):
            return False

        def linear(decibels):
            return Decimal(10 ** ((decibels + self.margin_db + extra_db) / 10))

        with localcontext(prec=60):
            gain, caps, background, noise = self._exact
            rows = [
                [gain[r][s] / linear(self.sinr_db[r, s]) if k == s else -gain[r][k] for k, _ in links] + [background[r]]
                for s, r in links
            ]
            for at in range(len(rows)):
                if rows[at][at] <= 0:
                    return False
                own = [entry / rows[at][at] for entry in rows[at]]
                rows = [[a - row[at] * b for a, b in zip(row, own, strict=True)] for row in rows]
                rows[at] = own
            power = {sender: row[-1] for (sender, _), row in zip(links, rows, strict=True)}
            return all(0 < power[k] <= caps[k] for k in power) and all(
                user[-1] * caps[-1] >= linear(self.cellular_sinr_db) * sum((user[k] * power[k] for k in power), noise)
                for user in gain[self.devices :]
            )

    def least_margin_db(self, links, power_dbm):
        """Of the links and the cellular users at these powers, beyond the margin that is asked for."""
        n, (senders, receivers) = self.devices, links.T
        assert len({*senders, *receivers}) == links.size
        assert (power_dbm <= self.power_dbm[senders] + 1e-12).all()
        receivers = np.append(receivers, np.arange(n, len(self.gain)))
        heard = self.gain[receivers][:, np.append(senders, n)] * 10 ** (np.append(power_dbm, self.power_dbm[n]) / 10)
        wanted = (np.arange(len(receivers)), np.minimum(np.arange(len(receivers)), len(links)))
        signal, heard[wanted] = heard[wanted], 0.0
        needed_db = np.append(self.sinr_db[links[:, 1], senders], [self.cellular_sinr_db] * (len(self.gain) - n))
        with np.errstate(divide="ignore"):
            sinr_db = 10 * np.log10(signal / (heard.sum(axis=1) + 10 ** (self.noise_dbm / 10)))
        return (sinr_db - needed_db).min(initial=np.inf) - self.margin_db


def random_power_instance(seed, devices=7, pairs=8):
    """As `random_instance`, and at times with no noise, no base station to speak of, caps far apart, or gaps."""
    instance, rng = PowerInstance(**vars(random_instance(seed, devices, pairs))), np.random.default_rng([seed, 1])
    instance.max_outage = None
    instance.noise_dbm = rng.choice([instance.noise_dbm, instance.noise_dbm, -150, -np.inf])
    instance.gain[: instance.devices, -1] *= rng.choice([1, 1, 1e-9, 0])
    instance.power_dbm[:-1] += rng.normal(0, rng.choice([0, 0, 25]), instance.devices)
    instance.sinr_db += rng.choice([0, 5])
    instance.gain[:, :-1] *= rng.random(instance.gain[:, :-1].shape) < rng.choice([1, 1, 0.7])
    return instance
