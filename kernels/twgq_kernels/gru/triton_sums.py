"""The gradients of the GRU's four weights, in one launch and in float32."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from twgq_kernels.tiles import ceil_div, load_tile, product_settings, store_tile
from twgq_kernels.weight_sums import column_sums, own_rows, own_tile, sum_plan


@triton.jit
def sum_products(
    grads: tl.tensor,
    outs: tl.tensor,
    inputs: tl.tensor,
    stride: tl.constexpr,
    ins: tl.tensor,
    rows: tl.tensor,
    matrix: tl.tensor,
    COLUMNS: tl.constexpr,
    WIDTH: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Write grads[:, outs].T @ inputs[:, ins], over this part's rows, into `matrix`."""
    begin, end = own_rows(rows, DEPTH)
    total = tl.zeros((SLAB, SLAB), tl.float32)
    for first in range(begin, end, DEPTH):
        row = first + tl.arange(0, DEPTH)
        grad = load_tile(grads + row.to(tl.int64) * (4 * WIDTH), row < end, outs, WIDTH)
        tile = load_tile(inputs + row.to(tl.int64) * stride, row < end, ins, COLUMNS)
        total = tl.dot(tl.trans(grad), tile, total, input_precision=PRECISION)
    store_tile(matrix + outs * COLUMNS, outs < WIDTH, ins, total, COLUMNS)


@triton.jit(do_not_specialize=["rows"])
def gru_weight_sums(
    x: tl.tensor,
    saved: tl.tensor,
    grad_gates: tl.tensor,
    partials: tl.tensor,
    rows: tl.tensor,
    INPUTS: tl.constexpr,
    SPAN: tl.constexpr,
    WIDTH: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A gate's jobs are bias_ih, bias_hh, weight_hh, and weight_ih SPAN inputs at a time."""
    gate, job = tl.program_id(1) % 3, tl.program_id(1) // 3
    # The input and the state share the gradients of r and z, and have one each for n.
    on_state = (job == 1) | (job == 2)
    grads = grad_gates + tl.where(on_state & (gate == 2), 3, gate) * WIDTH
    weight_ih = partials + tl.program_id(0) * (3 * WIDTH * (INPUTS + WIDTH + 2))
    weight_hh = weight_ih + 3 * WIDTH * INPUTS
    biases = weight_hh + 3 * WIDTH * WIDTH
    ins, outs = own_tile(WIDTH, SLAB)
    if job > 2:
        sum_products(
            grads, outs, x, INPUTS, (job - 3) * SPAN + ins, rows, weight_ih + gate * WIDTH * INPUTS,
            INPUTS, WIDTH, SLAB, DEPTH, PRECISION,
        )  # fmt: skip
    elif job == 2:
        sum_products(
            grads, outs, saved + 4 * WIDTH, 5 * WIDTH, ins, rows, weight_hh + gate * WIDTH * WIDTH,
            WIDTH, WIDTH, SLAB, DEPTH, PRECISION,
        )  # fmt: skip
    elif tl.program_id(2) * SLAB < WIDTH:  # A bias needs only the first row of tiles.
        sums = column_sums(grads, 4 * WIDTH, outs, rows, WIDTH, SLAB, DEPTH)
        tl.store(biases + (3 * job + gate) * WIDTH + outs, sums, mask=outs < WIDTH)


def weight_gradients(x: Tensor, saved: Tensor, grad_gates: Tensor) -> Tensor:
    """The gradients of weight_ih, weight_hh, bias_ih and bias_hh, end to end."""
    rows, inputs, width = len(saved), x.shape[2], saved.shape[1] // 5
    slab = product_settings(width, x.dtype)["SLAB"]
    span = ceil_div(width, slab) * slab
    grid, settings = sum_plan(rows, 3 * (3 + ceil_div(inputs, span)), width, x.dtype)
    partials = x.new_empty(grid[0], 3 * width * (inputs + width + 2), dtype=torch.float32)
    gru_weight_sums[grid](
        x.contiguous(), saved, grad_gates, partials, rows, inputs, span, **settings
    )
    return partials.sum(0)
