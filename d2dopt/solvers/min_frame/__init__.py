"""Methods for `MinFrame`, and the check of their answers."""
