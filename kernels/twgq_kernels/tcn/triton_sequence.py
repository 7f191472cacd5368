"""The temporal convolution's kernels over packed episodes, forward and backward.

Rows are (step, agent) pairs, so the same agent k steps earlier is k * agents rows earlier. A layer
reads rows that other programs wrote for the layer before, hence one launch per layer.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor

from twgq_kernels.tcn.triton_layer import dilation_of, layer_output, layer_settings
from twgq_kernels.tiles import (
    as_rows,
    ceil_div,
    load_tile,
    outer_or_stacked,
    rows_times_weight,
    stacked,
    store_tile,
    times_weight,
)
from twgq_kernels.weight_sums import (
    add_outer_products,
    column_sums,
    own_rows,
    own_tile,
    store_partial,
    sum_plan,
)

_layer_kernel = triton.jit(
    do_not_specialize=["rows", "agents", "layer", "layers", "dilation"],
    do_not_specialize_on_alignment=["position"],
)


@triton.jit
def sees_back(
    position: tl.tensor, row: tl.tensor, rows: tl.tensor, agents: tl.tensor, back: tl.tensor
) -> tl.tensor:
    """Whether each row exists and has a step of its own episode `back` steps before it."""
    step = row // agents
    index = tl.load(position + step, mask=row < rows, other=-1)
    # The second test keeps reads inside the tensor whatever `position` holds.
    return (index >= back) & (step >= back)


@_layer_kernel
def tcn_forward(
    x: tl.tensor,
    x_stride: tl.tensor,
    out: tl.tensor,
    between: tl.tensor,
    hidden: tl.tensor,
    position: tl.tensor,
    conv_weight: tl.tensor,
    conv_bias: tl.tensor,
    res_weight: tl.tensor,
    res_bias: tl.tensor,
    rows: tl.tensor,
    agents: tl.tensor,
    layer: tl.tensor,
    layers: tl.tensor,
    dilation: tl.tensor,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    ROWS: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    row64 = row.to(tl.int64)
    source, stride = outer_or_stacked(layer == 0, x, x_stride, between, layer - 1, rows, WIDTH)
    target, _ = outer_or_stacked(layer == layers - 1, out, WIDTH, between, layer, rows, WIDTH)
    taps = (
        source + row64 * stride,
        source + (row64 - dilation * agents) * stride,
        source + (row64 - 2 * dilation * agents) * stride,
    )
    live = (
        row < rows,
        sees_back(position, row, rows, agents, dilation),
        sees_back(position, row, rows, agents, 2 * dilation),
    )
    value = layer_output(
        taps, live, stacked(hidden, layer, rows, WIDTH) + row64 * WIDTH, layer,
        conv_weight, conv_bias, res_weight, res_bias, WIDTH, PADDED, ROWS, SLAB, DEPTH, PRECISION,
    )  # fmt: skip
    store_tile(target + row64 * WIDTH, row < rows, tl.arange(0, PADDED), value, WIDTH)


@_layer_kernel
def tcn_backward(
    grad_out: tl.tensor,
    grad_stride: tl.tensor,
    grad_x: tl.tensor,
    grad_between: tl.tensor,
    grad_hidden: tl.tensor,
    hidden: tl.tensor,
    position: tl.tensor,
    conv_weight: tl.tensor,
    res_weight: tl.tensor,
    rows: tl.tensor,
    agents: tl.tensor,
    layer: tl.tensor,
    layers: tl.tensor,
    dilation: tl.tensor,
    WIDTH: tl.constexpr,
    PADDED: tl.constexpr,
    ROWS: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """One layer's input gradient, and in `grad_hidden` the gradient at the ReLU's input."""
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    row64 = row.to(tl.int64)
    channels = tl.arange(0, PADDED)
    source, stride = outer_or_stacked(
        layer == layers - 1, grad_out, grad_stride, grad_between, layer, rows, WIDTH
    )
    target, _ = outer_or_stacked(layer == 0, grad_x, WIDTH, grad_between, layer - 1, rows, WIDTH)
    hidden = stacked(hidden, layer, rows, WIDTH)
    grad_hidden = stacked(grad_hidden, layer, rows, WIDTH)
    res_weight += layer * WIDTH * WIDTH

    total = tl.zeros((ROWS, PADDED), tl.float32)
    for first in range(0, WIDTH, SLAB):
        units = first + tl.arange(0, SLAB)
        # A row is read by three later rows. Redoing their hidden gradients here saves a launch.
        for tap in tl.range(3, num_stages=1):
            reader = row + tap * dilation * agents
            live = sees_back(position, reader, rows, agents, tap * dilation)
            reader64 = reader.to(tl.int64)
            grad = rows_times_weight(
                tl.zeros((ROWS, SLAB), tl.float32), source + reader64 * stride, live,
                res_weight, units, True, WIDTH, DEPTH, PRECISION,
            )  # fmt: skip
            active = load_tile(hidden + reader64 * WIDTH, live, units, WIDTH)
            gated = tl.where(active.to(tl.float32) > 0.0, grad, 0.0).to(active.dtype)
            store_tile(grad_hidden + row64 * WIDTH, (row < rows) & (tap == 0), units, gated, WIDTH)
            weight = conv_weight + (3 * layer + tap) * WIDTH * WIDTH
            total = times_weight(total, gated, units, weight, channels, True, WIDTH, PRECISION)
    total += load_tile(source + row64 * stride, row < rows, channels, WIDTH).to(tl.float32)
    store_tile(target + row64 * WIDTH, row < rows, channels, total, WIDTH)


@triton.jit(do_not_specialize=["rows", "agents"], do_not_specialize_on_alignment=["position"])
def tcn_weight_sums(
    x: tl.tensor,
    x_stride: tl.tensor,
    grad_out: tl.tensor,
    grad_stride: tl.tensor,
    between: tl.tensor,
    hidden: tl.tensor,
    grad_between: tl.tensor,
    grad_hidden: tl.tensor,
    position: tl.tensor,
    partials: tl.tensor,
    rows: tl.tensor,
    agents: tl.tensor,
    DILATIONS: tl.constexpr,
    WIDTH: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Partial gradients. A layer has six jobs: three taps, their bias, the 1×1 and its bias."""
    layers: tl.constexpr = len(DILATIONS)
    layer = tl.program_id(1) // 6
    job = tl.program_id(1) % 6
    if job < 4:
        inputs, in_stride = outer_or_stacked(
            layer == 0, x, x_stride, between, layer - 1, rows, WIDTH
        )
        grads, out_stride = stacked(grad_hidden, layer, rows, WIDTH), WIDTH
        back = job * dilation_of(layer, DILATIONS)
        matrix, bias = 3 * layer + job, layer
    else:
        inputs, in_stride = stacked(hidden, layer, rows, WIDTH), WIDTH
        grads, out_stride = outer_or_stacked(
            layer == layers - 1, grad_out, grad_stride, grad_between, layer, rows, WIDTH
        )
        back = 0
        matrix, bias = 3 * layers + layer, layers + layer

    part = partials + tl.program_id(0) * (layers * (4 * WIDTH + 2) * WIDTH)
    ins, outs = own_tile(WIDTH, SLAB)
    # The biases have their own programs: Triton has miscompiled pipelined loops on Hopper in
    # which one tile feeds both a product and a sum.
    if (job != 3) & (job != 5):
        begin, end = own_rows(rows, DEPTH)
        total = tl.zeros((SLAB, SLAB), tl.float32)
        for first in range(begin, end, DEPTH):
            row = first + tl.arange(0, DEPTH)
            earlier = inputs + (row - back * agents).to(tl.int64) * in_stride
            total = add_outer_products(
                total, earlier, ins, grads + row.to(tl.int64) * out_stride, outs,
                sees_back(position, row, rows, agents, back), WIDTH, PRECISION,
            )  # fmt: skip
        store_partial(part + matrix * WIDTH * WIDTH, ins, outs, total, WIDTH)
    elif tl.program_id(2) * SLAB < WIDTH:  # A bias needs only the first row of tiles.
        sums = column_sums(grads, out_stride, outs, rows, WIDTH, SLAB, DEPTH)
        target = part + (4 * layers * WIDTH + bias) * WIDTH
        tl.store(target + outs, sums, mask=outs < WIDTH)


def forward(
    x: Tensor,
    position: Tensor,
    weights: Sequence[Tensor],
    dilations: Sequence[int],
    out: Tensor,
    between: Tensor,
    hidden: Tensor,
) -> None:
    """Fill the output [S, N, C], the other layers' outputs [L-1, ...] and the ReLUs' [L, ...]."""
    steps, agents, width = x.shape
    rows = steps * agents
    settings = layer_settings(width, x.dtype)
    tensors = (*as_rows(x), out, between, hidden, *(t.contiguous() for t in (position, *weights)))
    launch = tcn_forward[(ceil_div(rows, settings["ROWS"]),)]
    with torch.cuda.device_of(x):
        for layer, dilation in enumerate(dilations):
            launch(*tensors, rows, agents, layer, len(dilations), min(dilation, steps), **settings)


def backward(
    grad_out: Tensor,
    x: Tensor,
    position: Tensor,
    conv_weight: Tensor,
    res_weight: Tensor,
    between: Tensor,
    hidden: Tensor,
    dilations: Sequence[int],
) -> tuple[Tensor, Tensor]:
    """Return the gradient of x and, flat, of conv_weight, res_weight, conv_bias and res_bias."""
    steps, agents, width = x.shape
    rows, layers = steps * agents, len(dilations)
    grad_rows, position = as_rows(grad_out), position.contiguous()
    grad_x = x.new_empty(x.shape)
    grad_between, grad_hidden = torch.empty_like(between), torch.empty_like(hidden)
    settings = layer_settings(width, x.dtype)
    tensors = (
        *grad_rows, grad_x, grad_between, grad_hidden, hidden, position,
        conv_weight.contiguous(), res_weight.contiguous(),
    )  # fmt: skip
    launch = tcn_backward[(ceil_div(rows, settings["ROWS"]),)]
    grid, sum_settings = sum_plan(rows, 6 * layers, width, x.dtype)
    sum_settings["num_stages"] += 2  # The rows' loads wait on the loads of their positions.
    partials = conv_weight.new_empty(grid[0], layers * (4 * width + 2) * width)
    with torch.cuda.device_of(x):
        for layer in reversed(range(layers)):
            launch(*tensors, rows, agents, layer, layers, min(dilations[layer], steps), **settings)
        tcn_weight_sums[grid](
            *as_rows(x), *grad_rows, between, hidden, grad_between, grad_hidden, position,
            partials, rows, agents, tuple(dilations), **sum_settings,
        )  # fmt: skip
    return grad_x, partials.sum(0)
