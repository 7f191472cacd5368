"""The λ-returns' kernel.

Unrolled, the recursion is G(t) = Σ (γλ)^k immediate(t + k), up to the end of the episode. Each row
adds up its own terms: more arithmetic than a scan, but no row waits for another.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from twgq_kernels.tiles import ceil_div

ROWS = 16
SPAN = 128


@triton.jit(
    do_not_specialize=["rows", "reach"],
    do_not_specialize_on_alignment=["reward", "value", "acted", "has_next"],
)
def returns_forward(
    reward: tl.tensor,
    value: tl.tensor,
    acted: tl.tensor,
    has_next: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    reach: tl.tensor,
    value_share: tl.tensor,
    log2_decay: tl.tensor,
    ROWS: tl.constexpr,
    SPAN: tl.constexpr,
) -> None:
    first = tl.program_id(0) * ROWS
    row = first + tl.arange(0, ROWS)
    last = tl.minimum(row + reach, rows) - 1  # of each row's terms; its episode's end lowers it
    total = tl.zeros((ROWS,), tl.float32)
    while first <= tl.max(last, 0):
        term = first + tl.arange(0, SPAN)
        inside = term < rows
        goes_on = tl.load(has_next + term, mask=inside, other=0) != 0
        acts = tl.load(acted + term, mask=inside, other=0) != 0
        earned = tl.load(reward + term, mask=inside, other=0.0)
        own = tl.load(value + term, mask=inside, other=0.0)
        following = tl.load(value + term + 1, mask=term + 1 < rows, other=0.0)
        # Selecting, where the torch route multiplies by zero, keeps a NaN in its own episode.
        immediate = tl.where(acts, earned + tl.where(goes_on, value_share * following, 0.0), own)

        ahead = term[None, :] - row[:, None]
        ends = tl.where((ahead >= 0) & ~goes_on[None, :], term[None, :], rows)
        last = tl.minimum(last, tl.min(ends, 1))
        decay = tl.exp2(tl.maximum(ahead, 0).to(tl.float32) * log2_decay)
        counts = (ahead >= 0) & (term[None, :] <= last[:, None])
        total += tl.sum(tl.where(counts, decay * immediate[None, :], 0.0), 1)
        first += SPAN
    tl.store(out + row, total, mask=row < rows)


def forward(
    inputs: tuple[Tensor, ...], gamma: float, td_lambda: float, longest: int, out: Tensor
) -> None:
    """Fill `out` [S] from `inputs`, which are reward, value, acted and has_next."""
    rows, decay = len(out), gamma * td_lambda
    reach, log2_decay = (min(longest, rows), math.log2(decay)) if decay else (1, 0.0)
    with torch.cuda.device_of(out):
        returns_forward[(ceil_div(rows, ROWS),)](
            *(tensor.contiguous() for tensor in inputs), out, rows, reach,
            (1 - td_lambda) * gamma, log2_decay, ROWS, SPAN,
        )  # fmt: skip
