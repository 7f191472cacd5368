"""The pick's kernel as a torch operator. Triton is imported by the first call."""

import torch
from torch import Tensor

torch.library.define("twgq::pick", "(Tensor scores, Tensor mask, Tensor values) -> Tensor")


def _output(scores: Tensor, *_: Tensor) -> Tensor:
    return scores.new_empty(scores.shape[:2])


def _forward(scores: Tensor, mask: Tensor, values: Tensor) -> Tensor:
    from twgq_kernels.pick import triton_pick

    out = _output(scores)
    triton_pick.forward(scores, mask, values, out)
    return out


torch.library.impl("twgq::pick", "default", _forward)
torch.library.register_fake("twgq::pick", _output)

forward = torch.ops.twgq.pick.default
