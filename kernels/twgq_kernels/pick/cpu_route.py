"""The pick on a CPU, by csrc/cpu/mix.h."""

import torch
from torch import Tensor

from twgq_kernels import cpu


def supports(scores: Tensor) -> bool:
    return cpu.kernels_for(scores) is not None


def forward(*inputs: Tensor) -> Tensor:
    """See `pick_best`."""
    scores, mask, values = (tensor.contiguous() for tensor in inputs)
    out = values.new_empty(values.shape[:2])
    cpu.KERNELS[torch.float32].pick_best(scores, mask, values, out, torch.get_num_threads())
    return out
