"""Users' files: reading sites and surveys, and saving results."""
