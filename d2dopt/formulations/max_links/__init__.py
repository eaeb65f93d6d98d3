"""The problem of one slot under SINR thresholds, its Pyomo model and its conflict graph."""
