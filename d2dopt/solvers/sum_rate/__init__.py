"""Methods for SumRate."""
