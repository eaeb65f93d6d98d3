"""Frames with flows, channels, acknowledgements or power control: packets placed in a grid of slots by channels."""
