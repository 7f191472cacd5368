"""The λ-returns' public function: check the arguments, then pick a backend."""

import torch
from torch import Tensor

from twgq_kernels.backend import Backend, uses_triton
from twgq_kernels.returns import ops, torch_route
from twgq_kernels.validate import check_tensor


def lambda_returns(
    reward: Tensor,
    value: Tensor,
    acted: Tensor,
    has_next: Tensor,
    gamma: float,
    td_lambda: float,
    longest: int,
    *,
    backend: Backend | None = None,
) -> Tensor:
    """Solve G(t) = reward(t) + γ ((1 − λ) value(t + 1) + λ G(t + 1)). No gradient.

    Args:
        reward, value: [S] float32, episode after episode.
        acted: [S] bool. Where it is False, value(t) replaces the terms other than G's, so an
            episode's last row that only serves to bootstrap returns its value.
        has_next: [S] bool, False on each episode's last row, which takes nothing from t + 1.
        gamma, td_lambda: γ and λ, from 0 to 1. With λ = 0 the result is the one-step target.
        longest: at least the rows of the longest episode.
        backend: None picks `default_backend(reward.device)`.

    Returns:
        G [S] in float32.
    """
    if reward.dim() != 1:
        raise ValueError(f"reward must have shape [steps], got {list(reward.shape)}")
    shape, device = reward.shape, reward.device
    check_tensor("reward", reward, shape, torch.float32, device)
    check_tensor("value", value, shape, torch.float32, device)
    check_tensor("acted", acted, shape, torch.bool, device)
    check_tensor("has_next", has_next, shape, torch.bool, device)
    if not (0 <= gamma <= 1 and 0 <= td_lambda <= 1):
        raise ValueError(f"gamma and td_lambda must be from 0 to 1, got {gamma} and {td_lambda}")
    if longest < 1:
        raise ValueError(f"longest must be positive, got {longest}")
    rows = reward.detach(), value.detach(), acted, has_next
    route = ops if uses_triton(backend, device) else torch_route
    return route.forward(*rows, gamma, td_lambda, longest)
