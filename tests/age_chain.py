"""The exact mean ages of a few links, from the Markov chain of their buffers. It sees locks too rare to simulate."""

from functools import reduce

import numpy as np


def exact_ages(power, probabilities, arrival_rate, noise=0.0):
    """For `power[receiver, sender]` at a threshold of 0 dB. A state is the set of full buffers, after the arrivals."""
    links = len(power)
    p, states = np.broadcast_to(probabilities, links), np.arange(2**links)
    member = (states[:, None] >> np.arange(links)[::-1] & 1).astype(bool)
    survives = 1 / (1 + (power - np.diag(power.diagonal())) / power.diagonal()[:, None])
    heard = member * np.exp(member @ np.log(survives).T - noise / power.diagonal())
    sends = reduce(np.kron, [np.array([[1, 0], [1 - each, each]]) for each in p])
    delivers = sends @ np.where(member, heard[:, None], 1 - heard[:, None]).prod(axis=2)
    keeps = np.take_along_axis(delivers, states[:, None] ^ states, axis=1)  # [full before, full after]
    arrives = reduce(np.kron, [np.array([[1 - arrival_rate, arrival_rate], [0, 1]])] * links)
    step, identity = keeps @ arrives, np.eye(len(states))
    share = np.linalg.solve((identity - step + 1).T, np.ones(len(states)))
    ages = []
    for full in member.T:
        no_arrival = step * np.where(full, 0, 1.0) + (keeps * full) @ arrives * (1 - arrival_rate)
        delivery = (keeps * np.outer(full, ~full)) @ arrives
        packet_age = np.linalg.solve((identity - no_arrival).T, share @ no_arrival)
        ages.append(np.linalg.solve((identity - step + delivery).T, share + packet_age @ delivery).sum())
    return np.array(ages)
