"""One-step and TD(λ) targets over packed episodes."""

import torch
from torch import Tensor

from twgq_fast.training.replay import Batch


def td_targets(batch: Batch, value: Tensor, gamma: float, td_lambda: float) -> Tensor:
    """The λ-return [S] of each row, from the target networks' team `value` [S] of each row.

    With λ = 0 it is the one-step target. A row that only serves to bootstrap returns its value.
    """
    discount = gamma * batch.has_next
    immediate = batch.reward + (1 - td_lambda) * discount * value.roll(-1)
    returns = torch.where(batch.acted, immediate, value)
    if td_lambda == 0:
        return returns
    # G(t) = immediate(t) + carry(t) G(t + 1), solved in log T passes by doubling the reach.
    # The carry is zero on each episode's last row, so nothing crosses episodes or wraps round.
    carry, reach = td_lambda * discount, 1
    while reach < max(batch.lengths):
        returns = returns.addcmul_(carry, returns.roll(-reach))
        carry = carry * carry.roll(-reach)
        reach *= 2
    return returns


def normalized(reward: Tensor, value: Tensor, seen: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
    """`reward` [S] over the largest seen, and `value` [S] within what such rewards can add up to.

    `seen` [2] is the lowest and highest reward so far, and is updated. Where no episode has an
    ending to anchor them, QMIX's overestimates otherwise feed on each other without bound.
    """
    seen[0].clamp_(max=reward.min())
    seen[1].clamp_(min=reward.max())
    size = seen.abs().max().clamp(min=torch.finfo(seen.dtype).tiny)
    if gamma < 1:
        value = value.clamp(*(seen / size / (1 - gamma)))
    return reward / size, value
