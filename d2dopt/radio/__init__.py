"""Channels, networks and random scenarios."""
