"""Verified and proved schedules for device-to-device wireless links."""

import lazy_loader

__version__ = "0.1.0"

# Public names are listed in __init__.pyi and load on first use, so that importing d2dopt costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
