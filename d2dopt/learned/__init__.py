"""Learned schedulers. Each model is a function of the problem, so `solve` verifies it like any other method."""

import importlib.util

import lazy_loader

if not all(map(importlib.util.find_spec, ["torch", "safetensors"])):
    raise ImportError("the learned schedulers need torch and safetensors: pip install 'd2dopt[learned]'")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
