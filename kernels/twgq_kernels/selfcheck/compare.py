"""Compare the convolutions' outputs and gradients with the float64 reference.

Rounding moves a few ReLU inputs across zero. That barely changes the output, but it changes whole
terms of the gradients: in bfloat16, by enough to hide a real fault. So the comparison finds out,
through the public function, which units the op left active, and the reference follows the op
wherever a ReLU's input is within rounding of zero. What remains is rounding error alone.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from twgq_kernels.backend import Backend
from twgq_kernels.gcn import reference as gcn_reference
from twgq_kernels.gcn.api import graph_conv
from twgq_kernels.selfcheck.gradients import compare_gradients
from twgq_kernels.selfcheck.inputs import RandomInputs
from twgq_kernels.selfcheck.tolerance import ENTRY_FACTOR, require_close, rms, rms_tolerance
from twgq_kernels.tcn import reference as tcn_reference
from twgq_kernels.tcn.api import temporal_conv, temporal_conv_step
from twgq_kernels.tcn.cache import TemporalCache

Activation = Callable[[Tensor], Tensor]


def compare_sequence(
    x: Tensor,
    position: Tensor,
    weights: Sequence[Tensor],
    dilations: Sequence[int],
    *,
    backend: Backend,
    grad: Tensor | None = None,
) -> None:
    """Check `temporal_conv`. The output's gradient `grad` is random unless given."""

    def op(x: Tensor, *weights: Tensor) -> Tensor:
        used = dilations[: len(weights[0])]
        return temporal_conv(x, position, **_named(weights), dilations=used, backend=backend)

    def reference(x: Tensor, *weights: Tensor, relu: Activation) -> Tensor:
        return tcn_reference.sequence(
            x, position, **_named(weights), dilations=dilations, relu=relu
        )

    def active_units(layers: int) -> Tensor:
        # With a huge identity for its 1×1, the last layer changes just its active channels.
        probe = [weight.detach()[:layers].clone() for weight in weights]
        res_weight, res_bias = probe[2:]
        res_weight[-1], res_bias[-1] = 0.0, 0.0
        unchanged = op(x, *probe)
        res_weight[-1].fill_diagonal_(2.0**15 if x.dtype == torch.float16 else 2.0**60)
        return op(x, *probe) != unchanged

    active = [active_units(layer + 1) for layer in range(len(dilations))]
    _compare("temporal_conv", op, reference, {"x": x} | _named(weights), active, grad)


def compare_graph(
    features: Tensor,
    edges: Tensor,
    weight: Tensor,
    *,
    backend: Backend,
    grad: Tensor | None = None,
    **options: Any,
) -> None:
    """Check `graph_conv` with `options`. The output's gradient `grad` is random unless given."""

    def op(*inputs: Tensor) -> Tensor:
        return graph_conv(*inputs, backend=backend, **options)

    def reference(features: Tensor, edges: Tensor, weight: Tensor, relu: Activation) -> Tensor:
        return gcn_reference.forward(features, edges, weight, **options, relu=relu)

    active = [op(features, edges, weight[: layer + 1]) > 0 for layer in range(len(weight))]
    inputs = {"features": features, "edges": edges, "weight": weight}
    _compare("graph_conv", op, reference, inputs, active, grad)


def compare_steps(
    cache: TemporalCache, weights: Sequence[Tensor], *, backend: Backend, seed: int = 0
) -> None:
    """Check that `temporal_conv_step` on a scratch `cache` gives what whole episodes give.

    The calls take changing subsets of the slots, for long enough that every ring wraps. Half of
    the slots then start a second episode. The rings begin full of NaN.
    """
    capacity, agents, _, width = cache.ring.shape
    random = RandomInputs(cache.ring.device, seed)
    episode_of_slot = torch.arange(capacity, device=random.device)
    cache.reset(episode_of_slot)
    cache.ring.fill_(torch.nan)
    longest_ring = 2 * max(cache.dilations) + 1
    calls = []
    for call in range(3 * longest_ring):
        if call == 2 * longest_ring:
            ended = random.subset(capacity, (capacity + 1) // 2)
            cache.reset(ended)
            episode_of_slot[ended] += capacity
        slots = random.subset(capacity, max(1, capacity // (1 + call % 2)))
        x = random.normal(len(slots), agents, width, dtype=cache.ring.dtype)
        out = temporal_conv_step(x, slots, cache, **_named(weights), backend=backend)
        calls.append((episode_of_slot[slots], x, out))

    episode, x, out = (torch.cat(parts) for parts in zip(*calls, strict=True))
    episode, order = episode.sort(stable=True)
    position = torch.arange(len(episode), device=x.device) - torch.searchsorted(episode, episode)
    exact = _named(weight.detach().double() for weight in weights)
    expected = tcn_reference.sequence(
        x[order].double(), position, **exact, dilations=cache.dilations
    )
    tolerance = rms_tolerance(x.dtype, len(cache.dilations))
    require_close("temporal_conv_step", "the output", out[order], expected, tolerance)


def _named(weights: Iterable[Tensor]) -> dict[str, Any]:
    return dict(zip(("conv_weight", "conv_bias", "res_weight", "res_bias"), weights, strict=True))


def _following(active: Iterable[Tensor], margin: float) -> Activation:
    """A ReLU that, near zero, passes the units in `active`, which has one mask for each call."""
    masks = iter(active)

    def relu(total: Tensor) -> Tensor:
        value = total.detach()
        return total * torch.where(value.abs() < margin * rms(value), next(masks), value > 0)

    return relu


def _compare(
    name: str,
    op: Callable[..., Tensor],
    reference: Callable[..., Tensor],
    inputs: dict[str, Tensor],
    active: Sequence[Tensor],
    grad: Tensor | None,
) -> None:
    tolerance = rms_tolerance(next(iter(inputs.values())).dtype, len(active))
    following = partial(reference, relu=_following(active, ENTRY_FACTOR * tolerance))
    compare_gradients(name, op, following, inputs, lambda _: tolerance, grad)
