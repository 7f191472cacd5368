"""The λ-returns by their recursion, one row at a time, in Python's float64."""

from torch import Tensor


def forward(
    reward: Tensor, value: Tensor, acted: Tensor, has_next: Tensor, gamma: float, td_lambda: float
) -> Tensor:
    """See `lambda_returns`."""
    rows = zip(*(tensor.tolist() for tensor in (reward, value, acted, has_next)), strict=True)
    returns, next_value, total = [], 0.0, 0.0
    for own_reward, own_value, acts, goes_on in reversed(list(rows)):
        if not goes_on:
            next_value, total = 0.0, 0.0
        immediate = own_reward + (1 - td_lambda) * gamma * next_value if acts else own_value
        total = immediate + td_lambda * gamma * total if td_lambda else immediate
        returns.append(total)
        next_value = own_value
    return reward.new_tensor(returns[::-1])
