"""Methods for MaxLinks."""
