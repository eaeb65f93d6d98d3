"""The compiled branch and cut that proves schedules optimal."""
