"""Running methods side by side on the same problems."""
