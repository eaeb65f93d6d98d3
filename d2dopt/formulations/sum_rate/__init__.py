"""The problem of the greatest sum of rates, and its Pyomo model."""
