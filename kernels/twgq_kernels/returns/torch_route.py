"""The λ-returns in a few passes over all rows."""

import torch
from torch import Tensor


def forward(
    reward: Tensor,
    value: Tensor,
    acted: Tensor,
    has_next: Tensor,
    gamma: float,
    td_lambda: float,
    longest: int,
) -> Tensor:
    """See `lambda_returns`."""
    discount = gamma * has_next
    immediate = reward + (1 - td_lambda) * discount * value.roll(-1)
    returns = torch.where(acted, immediate, value)
    if td_lambda == 0:
        return returns
    # G(t) = immediate(t) + carry(t) G(t + 1), solved in log T passes by doubling the reach.
    # The carry is zero on each episode's last row, so nothing crosses episodes or wraps round.
    carry, reach = td_lambda * discount, 1
    while reach < longest:
        returns = returns.addcmul_(carry, returns.roll(-reach))
        carry = carry * carry.roll(-reach)
        reach *= 2
    return returns
