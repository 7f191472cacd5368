"""The graph convolution's kernels, forward and backward.

A program owns as many whole teams as fit in ROWS rows. It builds their adjacency matrices on
chip, as the diagonal blocks of one [ROWS, ROWS] tile, and takes them through every layer. Layers
pass their rows on through memory, where the backward pass needs them anyway; the layer loops have
one pipeline stage, so that no load is issued ahead of the barrier that guards it, and hoist
nothing, to save registers.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from twgq_kernels.backend import CLAMP_IS_CLOSED, on_tensor_cores
from twgq_kernels.tiles import (
    as_rows,
    block_size,
    ceil_div,
    load_tile,
    outer_or_stacked,
    product_settings,
    relu,
    rows_times_weight,
    stacked,
    store_tile,
)
from twgq_kernels.weight_sums import (
    add_outer_products,
    own_rows,
    own_tile,
    store_partial,
    sum_plan,
)

# The options are run-time flags, so one binary serves them all and one check covers it.
_team_kernel = triton.jit(
    do_not_specialize=["masked", "sigmoid", "rows", "agents", "layers"],
    do_not_specialize_on_alignment=["edges", "mask"],
)


@triton.jit
def own_teams(rows: tl.tensor, agents: tl.tensor, ROWS: tl.constexpr) -> tl.tuple:
    """This program's first row, and how many rows from there on belong to its teams."""
    used = ROWS // agents * agents
    first = tl.program_id(0) * used
    return first.to(tl.int64), tl.minimum(used, rows - first)


@triton.jit
def read_edges(
    edges: tl.tensor,
    mask: tl.tensor,
    masked: tl.tensor,
    sigmoid: tl.tensor,
    count: tl.tensor,
    agents: tl.tensor,
    receiver: tl.tensor,
    sender: tl.tensor,
) -> tl.tuple:
    """Look up a tile of edges, given its rows' and columns' indices among the program's rows.

    Returns the adjacency before the clip, its derivative with respect to `edges`, each entry's
    offset in `edges`, and whether the entry joins two agents of one team.
    """
    teammate = sender - receiver // agents * agents
    inside = (receiver < count) & (teammate >= 0) & (teammate < agents)
    offsets = receiver * agents + teammate
    strength = tl.load(edges + offsets, mask=inside, other=0.0).to(tl.float32)
    slope = tl.full(strength.shape, 1.0, tl.float32)
    if sigmoid != 0:
        strength = tl.sigmoid(strength)
        slope = strength * (1.0 - strength)
    if masked != 0:
        present = tl.load(mask + offsets, mask=inside, other=0) != 0
        strength = tl.where(present, strength, 0.0)
        slope = tl.where(present, slope, 0.0)
    return strength + tl.where(receiver == sender, 1.0, 0.0), slope, offsets, inside


@triton.jit
def adjacency_tile(
    edges: tl.tensor,
    mask: tl.tensor,
    masked: tl.tensor,
    sigmoid: tl.tensor,
    low: tl.tensor,
    high: tl.tensor,
    count: tl.tensor,
    agents: tl.tensor,
    receiver: tl.tensor,
    sender: tl.tensor,
) -> tl.tensor:
    """The clipped adjacency in the operand dtype, zero between teams."""
    raw, _, _, inside = read_edges(edges, mask, masked, sigmoid, count, agents, receiver, sender)
    clipped = tl.where(raw < low, low, tl.where(raw > high, high, raw))
    return tl.where(inside, clipped, 0.0).to(edges.dtype.element_ty)


@triton.jit
def aggregate(adjacency: tl.tensor, values: tl.tensor, PRECISION: tl.constexpr) -> tl.tensor:
    """adjacency @ values, in float32.

    Zero times NaN is NaN, which would cross to the tile's other teams. So values that are not
    finite stay out of the product and turn only their own entry into NaN.
    """
    finite = tl.abs(values.to(tl.float32)) < float("inf")
    safe = tl.where(finite, values, tl.zeros_like(values))
    return tl.dot(adjacency, safe, tl.where(finite, 0.0, float("nan")), input_precision=PRECISION)


@_team_kernel
def gcn_forward(
    features: tl.tensor,
    feature_stride: tl.tensor,
    out: tl.tensor,
    between: tl.tensor,
    messages: tl.tensor,
    weight: tl.tensor,
    edges: tl.tensor,
    mask: tl.tensor,
    masked: tl.tensor,
    sigmoid: tl.tensor,
    low: tl.tensor,
    high: tl.tensor,
    rows: tl.tensor,
    agents: tl.tensor,
    layers: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    first_row, count = own_teams(rows, agents, ROWS)
    local = tl.arange(0, ROWS)
    row, live = first_row + local, local < count
    edges += first_row * agents
    mask += first_row * agents
    adjacency = adjacency_tile(
        edges, mask, masked, sigmoid, low, high, count, agents, local[:, None], local[None, :]
    )

    for layer in tl.range(layers, num_stages=1, disable_licm=True):
        source, stride = outer_or_stacked(
            layer == 0, features, feature_stride, between, layer - 1, rows, WIDTH
        )
        target, _ = outer_or_stacked(layer == layers - 1, out, WIDTH, between, layer, rows, WIDTH)
        saved = stacked(messages, layer, rows, WIDTH)
        for first in range(0, WIDTH, SLAB):
            columns = first + tl.arange(0, SLAB)
            message = rows_times_weight(
                tl.zeros((ROWS, SLAB), tl.float32), source + row * stride, live,
                weight + layer * WIDTH * WIDTH, columns, False, WIDTH, DEPTH, PRECISION,
            ).to(adjacency.dtype)  # fmt: skip
            store_tile(saved + row * WIDTH, live, columns, message, WIDTH)
            value = relu(aggregate(adjacency, message, PRECISION))
            store_tile(target + row * WIDTH, live, columns, value, WIDTH)
        tl.debug_barrier()


@triton.jit
def back_through_aggregation(
    grad_adjacency: tl.tensor,
    transposed: tl.tensor,
    grad: tl.tensor,
    outputs: tl.tensor,
    messages: tl.tensor,
    grad_messages: tl.tensor,
    live: tl.tensor,
    columns: tl.tensor,
    WIDTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tensor:
    """Take the gradient of some columns of a layer's output back through relu(A @ messages).

    Writes the messages' gradient, and returns `grad_adjacency` with this share added.
    """
    active = load_tile(outputs, live, columns, WIDTH).to(tl.float32) > 0.0
    gated = tl.where(active, grad, 0.0).to(transposed.dtype)
    store_tile(grad_messages, live, columns, aggregate(transposed, gated, PRECISION), WIDTH)
    message = load_tile(messages, live, columns, WIDTH)
    return tl.dot(gated, tl.trans(message), grad_adjacency, input_precision=PRECISION)


@_team_kernel
def gcn_backward(
    grad_out: tl.tensor,
    grad_stride: tl.tensor,
    grad_features: tl.tensor,
    grad_edges: tl.tensor,
    grad_messages: tl.tensor,
    out: tl.tensor,
    between: tl.tensor,
    messages: tl.tensor,
    CLOSED: tl.constexpr,
    weight: tl.tensor,
    edges: tl.tensor,
    mask: tl.tensor,
    masked: tl.tensor,
    sigmoid: tl.tensor,
    low: tl.tensor,
    high: tl.tensor,
    rows: tl.tensor,
    agents: tl.tensor,
    layers: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    first_row, count = own_teams(rows, agents, ROWS)
    local = tl.arange(0, ROWS)
    row, live = first_row + local, local < count
    edges += first_row * agents
    mask += first_row * agents
    transposed = adjacency_tile(
        edges, mask, masked, sigmoid, low, high, count, agents, local[None, :], local[:, None]
    )

    grad_adjacency = tl.zeros((ROWS, ROWS), tl.float32)
    for first in range(0, WIDTH, SLAB):
        columns = first + tl.arange(0, SLAB)
        grad = load_tile(grad_out + row * grad_stride, live, columns, WIDTH).to(tl.float32)
        grad_adjacency = back_through_aggregation(
            grad_adjacency, transposed, grad, out + row * WIDTH,
            stacked(messages, layers - 1, rows, WIDTH) + row * WIDTH,
            stacked(grad_messages, layers - 1, rows, WIDTH) + row * WIDTH,
            live, columns, WIDTH, PRECISION,
        )  # fmt: skip

    for done in tl.range(layers, num_stages=1, disable_licm=True):
        tl.debug_barrier()
        layer = layers - 1 - done
        for first in range(0, WIDTH, SLAB):
            columns = first + tl.arange(0, SLAB)
            grad = rows_times_weight(
                tl.zeros((ROWS, SLAB), tl.float32),
                stacked(grad_messages, layer, rows, WIDTH) + row * WIDTH, live,
                weight + layer * WIDTH * WIDTH, columns, True, WIDTH, DEPTH, PRECISION,
            )  # fmt: skip
            if layer == 0:
                store_tile(grad_features + row * WIDTH, live, columns, grad, WIDTH)
            else:
                grad_adjacency = back_through_aggregation(
                    grad_adjacency, transposed, grad,
                    stacked(between, layer - 1, rows, WIDTH) + row * WIDTH,
                    stacked(messages, layer - 1, rows, WIDTH) + row * WIDTH,
                    stacked(grad_messages, layer - 1, rows, WIDTH) + row * WIDTH,
                    live, columns, WIDTH, PRECISION,
                )  # fmt: skip

    raw, slope, offsets, inside = read_edges(
        edges, mask, masked, sigmoid, count, agents, local[:, None], local[None, :]
    )
    unclipped = (raw >= low) & (raw <= high) if CLOSED else (raw > low) & (raw < high)
    passed = tl.where(unclipped, grad_adjacency * slope, 0.0)
    tl.store(grad_edges + first_row * agents + offsets, passed, mask=inside)


@triton.jit(do_not_specialize=["rows"])
def gcn_weight_sums(
    features: tl.tensor,
    feature_stride: tl.tensor,
    between: tl.tensor,
    grad_messages: tl.tensor,
    partials: tl.tensor,
    rows: tl.tensor,
    WIDTH: tl.constexpr,
    SLAB: tl.constexpr,
    DEPTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Partial gradients of every layer's weight."""
    layer = tl.program_id(1)
    inputs, stride = outer_or_stacked(
        layer == 0, features, feature_stride, between, layer - 1, rows, WIDTH
    )
    grads = stacked(grad_messages, layer, rows, WIDTH)
    ins, outs = own_tile(WIDTH, SLAB)
    begin, end = own_rows(rows, DEPTH)
    total = tl.zeros((SLAB, SLAB), tl.float32)
    for first in range(begin, end, DEPTH):
        row = first + tl.arange(0, DEPTH)
        row64 = row.to(tl.int64)
        total = add_outer_products(
            total, inputs + row64 * stride, ins, grads + row64 * WIDTH, outs, row < rows,
            WIDTH, PRECISION,
        )  # fmt: skip
    matrix = tl.program_id(0) * tl.num_programs(1) + layer
    store_partial(partials + matrix * WIDTH * WIDTH, ins, outs, total, WIDTH)


def _launch_over_teams(
    kernel: Any,
    tensors: tuple[Any, ...],
    features: Tensor,
    edges: Tensor,
    weight: Tensor,
    mask: Tensor | None,
    sigmoid: bool,
    low: float,
    high: float,
) -> None:
    """Launch `kernel` on its own `tensors` and the arguments that both passes share."""
    teams, agents, width = features.shape
    settings = product_settings(width, features.dtype)
    smallest = 64
    if features.dtype == torch.float32:
        smallest = 32 if on_tensor_cores(features.dtype) else 16
    tile = max(block_size(agents), smallest)
    if features.dtype == torch.float32 or tile > 64:
        settings["SLAB"] = min(settings["SLAB"], 32)
    present = edges.new_empty(0, dtype=torch.bool) if mask is None else mask.contiguous()
    kernel[(ceil_div(teams, tile // agents),)](
        *tensors, weight.contiguous(), edges.contiguous(), present, int(mask is not None),
        int(sigmoid), low, high, teams * agents, agents, weight.shape[0],
        ROWS=tile, num_warps=8 if tile > 64 else 4, num_stages=1, **settings,
    )  # fmt: skip


def forward(out: Tensor, between: Tensor, messages: Tensor, features: Tensor, *rest: Any) -> None:
    """Fill the output [S, N, C], the other layers' outputs [J-1, ...] and each H W [J, ...].

    `rest` is the op's edges, weight, mask, sigmoid, low and high.
    """
    with torch.cuda.device_of(features):
        tensors = (*as_rows(features), out, between, messages)
        _launch_over_teams(gcn_forward, tensors, features, *rest)


def backward(
    grad_out: Tensor,
    out: Tensor,
    between: Tensor,
    messages: Tensor,
    features: Tensor,
    edges: Tensor,
    weight: Tensor,
    *options: Any,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of features, edges and weight; `options` is mask, sigmoid, low, high."""
    teams, agents, width = features.shape
    rows = teams * agents
    grad_features, grad_edges = features.new_empty(features.shape), edges.new_empty(edges.shape)
    grad_messages = torch.empty_like(messages)
    tensors = (*as_rows(grad_out), grad_features, grad_edges, grad_messages, out, between, messages)
    grid, settings = sum_plan(rows, weight.shape[0], width, features.dtype)
    partials = weight.new_empty(grid[0], *weight.shape)
    with torch.cuda.device_of(features):
        _launch_over_teams(
            gcn_backward, (*tensors, CLAMP_IS_CLOSED), features, edges, weight, *options
        )
        gcn_weight_sums[grid](
            *as_rows(features), between, grad_messages, partials, rows, **settings
        )
    return grad_features, grad_edges, partials.sum(0)
