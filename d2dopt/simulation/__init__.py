"""The slot-level simulator, and the age-aware policies that run in it."""
