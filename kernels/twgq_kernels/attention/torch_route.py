"""Attention in stock PyTorch: the reference within teams, and a padded kernel over the past."""

import torch
import torch.nn.functional as F
from torch import Tensor

from twgq_kernels.attention import reference
from twgq_kernels.dense import ignores_autocast
from twgq_kernels.packing import Packing

within_teams = ignores_autocast(reference.within_teams)


def _by_head(x: Tensor, heads: int) -> Tensor:
    """[E, T, N, C] -> [E, N heads, T, C / heads]"""
    return x.unflatten(-1, (heads, -1)).flatten(2, 3).transpose(1, 2)


@ignores_autocast
def over_the_past(qkv: Tensor, packing: Packing, heads: int) -> Tensor:
    """See `causal_attention`."""
    q, k, v = (_by_head(x, heads) for x in packing.pad(qkv).chunk(3, -1))
    out = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    return packing.unpad(out.transpose(1, 2)).view(*qkv.shape[:2], -1)


@ignores_autocast
def step(q: Tensor, past: Tensor, slots: Tensor, lengths: Tensor, heads: int) -> Tensor:
    """`q` [B, N, C] attends to the first `lengths` [B] steps of `slots` in `past`."""
    k, v = (_by_head(x, heads) for x in past.index_select(0, slots).chunk(2, -1))
    seen = torch.arange(past.shape[1], device=past.device) < lengths[:, None, None, None]
    return F.scaled_dot_product_attention(_by_head(q[:, None], heads), k, v, seen).reshape(q.shape)
