"""Plots. Each function draws on the axes `ax`, or on a new figure, and returns the axes."""

from d2dopt.plot.charts import age_distribution, frame, pareto_front
from d2dopt.plot.maps import network, policy

__all__ = ["age_distribution", "frame", "network", "pareto_front", "policy"]
