"""Methods for MinAge."""
