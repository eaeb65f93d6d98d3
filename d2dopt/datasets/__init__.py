"""Labelled datasets: making them, reading them back, checking them and exporting them."""

import lazy_loader

# Public names are listed in __init__.pyi and load on first use, so that a worker imports only what labels.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
