"""The exact mean ages of a few links, from the Markov chain of their buffers. It sees locks too rare to simulate."""

from functools import reduce

import numpy as np


def exact_ages(power, probabilities, arrival_rate, noise=0.0, receivers=None):
    """For `power[receiving link, sending link]` at a threshold of 0 dB, at which a receiver takes one packet at most.

    A state is the set of full buffers, after the arrivals.
    """
    links = len(power)
    p, states = np.broadcast_to(probabilities, links), np.arange(2**links)
    member = (states[:, None] >> np.arange(links)[::-1] & 1).astype(bool)
    survives = 1 / (1 + (power - np.diag(power.diagonal())) / power.diagonal()[:, None])
    heard = member * np.exp(member @ np.log(survives).T - noise / power.diagonal())
    sends = reduce(np.kron, [np.array([[1, 0], [1 - each, each]]) for each in p])
    ends = np.arange(links) if receivers is None else np.asarray(receivers)
    outcomes, rate = 1.0, np.broadcast_to(arrival_rate, links)
    for own in ends == np.unique(ends)[:, None]:
        taken = member[:, own].sum(axis=1)
        nothing = 1 - heard[:, own].sum(axis=1, keepdims=True)
        outcomes = outcomes * (nothing * (taken == 0) + heard[:, own] @ member[:, own].T * (taken == 1))
    delivers = sends @ outcomes
    keeps = np.take_along_axis(delivers, states[:, None] ^ states, axis=1)  # [full before, full after]
    arrives = reduce(np.kron, [np.array([[1 - each, each], [0, 1]]) for each in rate])
    step, identity = keeps @ arrives, np.eye(len(states))
    share = np.linalg.solve((identity - step + 1).T, np.ones(len(states)))
    ages = []
    for full, own_rate in zip(member.T, rate, strict=True):
        no_arrival = step * np.where(full, 0, 1.0) + (keeps * full) @ arrives * (1 - own_rate)
        delivery = (keeps * np.outer(full, ~full)) @ arrives
        packet_age = np.linalg.solve((identity - no_arrival).T, share @ no_arrival)
        ages.append(np.linalg.solve((identity - step + delivery).T, share + packet_age @ delivery).sum())
    return np.array(ages)
