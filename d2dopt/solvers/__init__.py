"""Methods propose; `solve` verifies."""
