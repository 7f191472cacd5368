"""PyTorch's optimisers on one flat vector of weights.

Their functional forms are used because the classes import the compiler, which takes a second.
"""

import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

from twgq_fast.config import Config


class Optimizer:
    """Adam with PyTorch's defaults, or RMSprop with PyMARL's."""

    def __init__(self, weights: Tensor, config: Config) -> None:
        self._weights, self._config = weights, config
        self.mean, self.square = torch.zeros_like(weights), torch.zeros_like(weights)
        self.steps = weights.new_zeros(())

    def step(self, grad: Tensor, loss: Tensor) -> Tensor:
        """Clip `grad` and descend, as if zero where it or `loss` is not finite. Gives its norm."""
        norm = torch.linalg.vector_norm(grad).add_(loss, alpha=0)
        # A non-finite norm makes every entry zero or NaN. Branching on it would stall a GPU.
        grad.mul_((self._config.grad_clip / (norm + 1e-6)).clamp_(max=1)).nan_to_num_(0)
        lr = self._config.learning_rate
        if self._config.optimizer == "adam":
            adam(
                [self._weights], [grad], [self.mean], [self.square], [], [self.steps],
                lr=lr, beta1=0.9, beta2=0.999, eps=1e-8,
                fused=True, amsgrad=False, weight_decay=0, maximize=False,
            )  # fmt: skip
        else:
            rmsprop(
                [self._weights], [grad], [self.square], [], [], [self.steps],
                lr=lr, alpha=0.99, eps=1e-5,
                foreach=False, weight_decay=0, momentum=0, centered=False,
            )  # fmt: skip
        return norm
