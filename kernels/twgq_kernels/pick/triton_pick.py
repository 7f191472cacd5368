"""The pick's kernel. A program takes a block of rows through their choices."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from twgq_kernels.tiles import block_size, ceil_div

TILE = 1024
MAX_SPAN = 128


@triton.jit(do_not_specialize=["rows"])
def pick_forward(
    scores: tl.tensor,
    mask: tl.tensor,
    values: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    CHOICES: tl.constexpr,
    ROWS: tl.constexpr,
    SPAN: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    best = tl.full((ROWS,), -float("inf"), tl.float32)
    index = tl.zeros((ROWS,), tl.int32)
    first_nan = tl.full((ROWS,), CHOICES, tl.int32)
    for first in range(0, CHOICES, SPAN):
        choice = (first + tl.arange(0, SPAN))[None, :]
        offsets = row[:, None] * CHOICES + choice
        inside = (row < rows)[:, None] & (choice < CHOICES)
        allowed = tl.load(mask + offsets, mask=inside, other=0) != 0
        score = tl.load(scores + offsets, mask=inside, other=0.0)
        # What a reduction makes of NaN is not defined, so none sees one.
        nan = score != score
        first_nan = tl.minimum(first_nan, tl.min(tl.where(allowed & nan, choice, CHOICES), 1))
        score = tl.where(allowed & ~nan, score, -float("inf"))
        top = tl.max(score, 1)
        first_top = tl.min(tl.where(score == top[:, None], choice, CHOICES), 1)
        index = tl.where(top > best, first_top, index)
        best = tl.maximum(best, top)
    index = tl.where(first_nan < CHOICES, first_nan, index)
    tl.store(out + row, tl.load(values + row * CHOICES + index, mask=row < rows), mask=row < rows)


def forward(scores: Tensor, mask: Tensor, values: Tensor, out: Tensor) -> None:
    """Fill `out` [S, N]."""
    rows, choices = out.numel(), scores.shape[2]
    span = min(block_size(choices), MAX_SPAN)
    block = TILE // span
    inputs = (tensor.contiguous() for tensor in (scores, mask, values))
    with torch.cuda.device_of(out):
        pick_forward[(ceil_div(rows, block),)](*inputs, out, rows, choices, block, span)
