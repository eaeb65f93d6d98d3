"""Plots. Each function draws on the axes `ax`, or on a new figure, and returns the axes."""

from d2dopt.plot.charts import age_distribution, pareto_front, rate_distribution
from d2dopt.plot.frames import frame, routes
from d2dopt.plot.maps import network, policy
from d2dopt.plot.profiles import performance_profile
from d2dopt.plot.sweeps import sweep

__all__ = [
    "age_distribution",
    "frame",
    "network",
    "pareto_front",
    "performance_profile",
    "policy",
    "rate_distribution",
    "routes",
    "sweep",
]
