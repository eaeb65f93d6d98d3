"""The tables of problems and scenarios. They name code without importing it, so reading them loads nothing heavy."""
