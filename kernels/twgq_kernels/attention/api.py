"""The attentions' public functions: check the arguments, then pick a route."""

import torch
from torch import Tensor

from twgq_kernels import cpu
from twgq_kernels.attention import cpu_route, torch_route
from twgq_kernels.packing import Packing, host_lengths
from twgq_kernels.validate import check_operand, check_tensor


def team_attention(
    *qkv: Tensor,
    heads: int = 1,
    scale: float | None = None,
    mask: Tensor | None = None,
    gate: Tensor | None = None,
) -> Tensor:
    """Give each agent the sum of its team's values, weighted by softmax(`scale` q · k).

    Args:
        qkv: queries, keys and values, as three tensors [S, N, C] or side by side in one.
        heads: how many share the C channels.
        scale: positive, and by default one over the root of a head's width.
        mask: [S, N, N] bool, whether i attends to j. Each row must allow one.
        gate: [S, N, N] in the same dtype, which multiplies the weights of a single head.

    Returns:
        [S, N, C] in that dtype.
    """
    if len(qkv) not in (1, 3):
        raise ValueError(f"give q, k and v as three tensors or as one, got {len(qkv)}")
    first = qkv[0]
    depth = _head_width(first, heads, 3 // len(qkv))
    for name, other in zip("kv", qkv[1:], strict=False):
        check_tensor(name, other, first.shape, first.dtype, first.device)
    for name, pairs, dtype in ("mask", mask, torch.bool), ("gate", gate, first.dtype):
        if pairs is not None:
            check_tensor(name, pairs, (*first.shape[:2], first.shape[1]), dtype, first.device)
    if gate is not None and heads != 1:
        raise ValueError(f"a gate needs a single head, got {heads}")
    scale = depth**-0.5 if scale is None else scale
    if not scale > 0:
        raise ValueError(f"scale must be positive, got {scale}")
    if cpu.kernels_for(first) is not None:
        return cpu_route.forward(qkv, heads, scale, mask=mask, gate=gate)
    q, k, v = cpu_route.thirds(qkv)
    return torch_route.within_teams(q, k, v, heads, scale, mask, gate)


def causal_attention(qkv: Tensor, packing: Packing, heads: int) -> Tensor:
    """Let each agent attend to its own episode so far: `qkv` [S, N, 3C] -> [S, N, C]."""
    depth = _head_width(qkv, heads, 3)
    check_tensor("position", packing.position, qkv.shape[:1], torch.int64, qkv.device)
    if cpu.kernels_for(qkv) is None:
        return torch_route.over_the_past(qkv, packing, heads)
    lengths = host_lengths(packing.lengths, len(qkv))
    return cpu_route.forward([qkv], heads, depth**-0.5, lengths=lengths)


@torch.no_grad()
def causal_attention_step(
    qkv: Tensor, slots: Tensor, past: Tensor, position: Tensor, heads: int
) -> Tensor:
    """One step of `causal_attention` for distinct `slots` [B]: [B, N, 3C] -> [B, N, C].

    `past` [slots, T, N, 2C] is contiguous, and gets the step's keys and values at `position` [B].
    A step beyond its end takes the last one's place.
    """
    width, device = heads * _head_width(qkv, heads, 3), qkv.device
    check_tensor("past", past, (*past.shape[:2], qkv.shape[1], 2 * width), qkv.dtype, device)
    if not past.is_contiguous():
        raise ValueError("past must be contiguous")
    for name, index in ("slots", slots), ("position", position):
        check_tensor(name, index, qkv.shape[:1], torch.int64, device)
    q, new = qkv.split([width, 2 * width], -1)
    position = position.clamp(0, past.shape[1] - 1)
    # This refuses a slot that does not exist, before any kernel reads it.
    past.flatten(0, 1).index_copy_(0, slots * past.shape[1] + position, new)
    route = torch_route if cpu.kernels_for(q) is None else cpu_route
    return route.step(q, past, slots, position + 1, heads)


def _head_width(x: Tensor, heads: int, parts: int) -> int:
    check_operand("qkv", x, "[steps, agents, channels]")
    if heads < 1 or x.shape[2] % (parts * heads):
        raise ValueError(f"{x.shape[2]} channels do not divide into {parts} times {heads} heads")
    return x.shape[2] // (parts * heads)
