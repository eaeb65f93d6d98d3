"""Pretraining a stack of sigmoid layers as restricted Boltzmann machines."""

from collections.abc import Callable, Sequence

import torch
from torch import nn

_LEARNING_RATE = 0.05


@torch.no_grad()
def pretrain(layers: Sequence[nn.Linear], draw: Callable[[], torch.Tensor], steps: int) -> None:
    """Fit each layer in turn, by one-step contrastive divergence, to what the layers under it make of `draw()`."""
    for depth, layer in enumerate(layers):

        def visible_batch(below: Sequence[nn.Linear] = layers[:depth]) -> torch.Tensor:
            state = draw()
            for lower in below:
                state = lower(state).sigmoid()
            return state

        # Starting from the mean activity spares the hidden units from having to learn it.
        visible_bias = visible_batch().mean(dim=0).logit(1e-3)
        for _ in range(steps):
            contrast(layer, visible_bias, visible_batch())


@torch.no_grad()
def contrast(layer: nn.Linear, visible_bias: torch.Tensor, visible: torch.Tensor) -> torch.Tensor:
    """One update towards the data and away from its reconstruction. Returns the mean squared reconstruction error."""
    hidden = layer(visible).sigmoid()
    sampled = (torch.rand(hidden.shape).to(hidden) < hidden).to(hidden)
    rebuilt = (sampled @ layer.weight + visible_bias).sigmoid()
    rehidden = layer(rebuilt).sigmoid()
    rate = _LEARNING_RATE / len(visible)
    layer.weight.add_(rate * (hidden.T @ visible - rehidden.T @ rebuilt))
    layer.bias.add_(rate * (hidden - rehidden).sum(dim=0))
    visible_bias += rate * (visible - rebuilt).sum(dim=0)
    return (visible - rebuilt).square().mean()
