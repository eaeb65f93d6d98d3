"""What MaxLinks needs under power control, beyond the table, annealing schedule and tree that it shares."""
