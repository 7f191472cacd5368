"""A Triton kernel that copies rows from their addresses, so that one graph serves any episodes."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from twgq_kernels.tiles import block_size, ceil_div

MAX_BLOCK = 1024


@triton.jit(do_not_specialize_on_alignment=["addresses"])
def gather_kernel(
    addresses: tl.tensor,
    out: tl.tensor,
    PIECES: tl.constexpr,
    WIDTH: tl.constexpr,
    STRIDE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    address = tl.load(addresses + row)
    entry = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = entry < PIECES * WIDTH
    source = address.to(tl.pointer_type(out.dtype.element_ty))
    values = tl.load(
        source + entry, mask=entry < tl.where(address != 0, PIECES * WIDTH, 0), other=0
    )
    tl.store(out + (row * PIECES + entry // WIDTH) * STRIDE + entry % WIDTH, values, mask=inside)


def _gather(addresses: Tensor, out: Tensor) -> None:
    """Fill `out` [S, ...] from the rows in one piece at int64 `addresses` [S]; 0 gives zeros.

    `out` is contiguous, or a slice of a contiguous [S, N, C] tensor's channels.
    """
    rows = len(out)
    out = out.view(torch.uint8) if out.dtype == torch.bool else out
    out = out.view(rows, 1, -1) if out.is_contiguous() else out
    _, pieces, width = out.shape
    stride = out.stride(1 if pieces > 1 else 0)
    block = min(block_size(pieces * width), MAX_BLOCK)
    with torch.cuda.device_of(out):
        grid = rows, ceil_div(pieces * width, block)
        gather_kernel[grid](addresses, out, pieces, width, stride, block)


torch.library.define("twgq_fast::gather_rows", "(Tensor addresses, Tensor(a!) out) -> ()")
torch.library.impl("twgq_fast::gather_rows", "default", _gather)

gather_rows = torch.ops.twgq_fast.gather_rows.default
