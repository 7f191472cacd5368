"""The λ-returns' kernel as a torch operator. Triton is imported by the first call."""

from typing import Any

import torch
from torch import Tensor

torch.library.define(
    "twgq::returns",
    "(Tensor reward, Tensor value, Tensor acted, Tensor has_next, float gamma, float td_lambda,"
    " SymInt longest) -> Tensor",
)


def _output(reward: Tensor, *_: Any) -> Tensor:
    return reward.new_empty(reward.shape)


def _forward(*args: Any) -> Tensor:
    from twgq_kernels.returns import triton_returns

    out, (gamma, td_lambda, longest) = _output(*args), args[4:]
    triton_returns.forward(args[:4], gamma, td_lambda, longest, out)
    return out


torch.library.impl("twgq::returns", "default", _forward)
torch.library.register_fake("twgq::returns", _output)

forward = torch.ops.twgq.returns.default
