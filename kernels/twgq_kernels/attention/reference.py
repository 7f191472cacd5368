"""Attention in plain PyTorch, in whatever float dtype its arguments share."""

from collections.abc import Sequence

import torch
from torch import Tensor


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[S, N, C] -> [S, heads, N, C / heads]"""
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def weights(q: Tensor, k: Tensor, heads: int, scale: float, mask: Tensor | None = None) -> Tensor:
    """The softmax [S, heads, N, N] that `team_attention` applies."""
    scores = scale * split_heads(q, heads) @ split_heads(k, heads).mT
    return (scores if mask is None else scores.where(mask[:, None], -torch.inf)).softmax(-1)


def within_teams(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    heads: int,
    scale: float,
    mask: Tensor | None = None,
    gate: Tensor | None = None,
) -> Tensor:
    """See `team_attention`."""
    shares = weights(q, k, heads, scale, mask).to(v.dtype)
    shares = shares if gate is None else shares * gate[:, None]
    return (shares @ split_heads(v, heads)).transpose(1, 2).flatten(2)


def over_the_past(qkv: Tensor, lengths: Sequence[int], heads: int) -> Tensor:
    """See `causal_attention`. An agent's steps are a team in which each sees the earlier ones."""
    scale, outputs = (qkv.shape[2] // (3 * heads)) ** -0.5, []
    for episode in qkv.split(list(lengths)):
        q, k, v = episode.transpose(0, 1).chunk(3, -1)
        earlier = q.new_ones(1, len(episode), len(episode), dtype=torch.bool).tril()
        outputs.append(within_teams(q, k, v, heads, scale, earlier).transpose(0, 1))
    return torch.cat(outputs)
