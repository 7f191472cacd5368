"""The GRU scan beside PyTorch's own GRU (cuDNN's on a GPU), forward plus backward.

The padded contender gets its batch ready-made, so the padding costs it only the idle steps.
"""

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence, unpad_sequence

from bench.baselines import captured
from bench.workloads import LONGEST, episode_lengths, spec_of
from twgq_kernels import default_backend, gru_sequence
from twgq_kernels.dense import fast_bf16
from twgq_kernels.gru import reference
from twgq_kernels.selfcheck.inputs import RandomInputs
from twgq_kernels.selfcheck.tolerance import require_close, rms_tolerance

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
PADDED = "torch.gru, padded"

pytestmark = pytest.mark.benchmark(max_time=0.25, min_rounds=3)


def packed(x, lengths, weights):
    """A contender: its leaves, its forward pass, and what turns its output into [S, N, H]."""
    leaves = [tensor.requires_grad_() for tensor in (x, *weights)]
    given = torch.tensor(lengths, device=x.device) if x.is_cuda else lengths
    return leaves, lambda: gru_sequence(x, given, *weights), lambda out: out


def padded(x, lengths, weights):
    """As `packed`. In bfloat16 its weights and its state are bfloat16 too."""
    gru = torch.nn.GRU(x.shape[2], weights[1].shape[1], device=x.device, dtype=x.dtype)
    gru.load_state_dict(dict(zip(gru.state_dict(), weights, strict=True)))
    batch = pad_sequence(x.split(lengths)).flatten(1, 2).requires_grad_()

    def unpad(out):
        by_episode = out.detach().unflatten(1, (len(lengths), -1))
        return torch.cat(unpad_sequence(by_episode, torch.tensor(lengths)))

    return [batch, *gru.parameters()], lambda: gru(batch)[0], unpad


@pytest.mark.parametrize("contender", [PADDED, "ours"])
@pytest.mark.parametrize("precision", DTYPES)
@pytest.mark.parametrize(("map_name", "width"), [*((name, 64) for name in LONGEST), ("MMM2", 256)])
def test_gru(race, device, map_name, width, precision, contender):
    if precision == "bf16" and not fast_bf16(device):
        pytest.skip("no bfloat16 hardware")
    if width > 64 and device.type == "cpu":
        pytest.skip("only the Triton scan changes its method with the width")
    lengths, agents = episode_lengths(map_name), spec_of(map_name).n_agents
    random = RandomInputs(device)
    x = random.normal(sum(lengths), agents, 2 * width, dtype=DTYPES[precision])
    weights = random.gru_weights(2 * width, width)
    expected = reference.gru_sequence(x.double(), lengths, *(w.double() for w in weights))
    leaves, forward, unpad = (padded if contender == PADDED else packed)(x, lengths, weights)
    out = forward().detach()
    # cuDNN multiplies float32 as tf32.
    tolerance = rms_tolerance(x.dtype, 1, tf32=x.is_cuda)
    require_close(contender, "the output", unpad(out), expected, tolerance)
    grad = torch.randn_like(out)

    def call():
        return torch.autograd.grad(forward(), leaves, grad)

    race(
        f"gru {width} {agents} agents {device.type} {precision}",
        contender if contender == PADDED else f"ours ({default_backend(device)})",
        captured(call) if x.is_cuda else call,
    )
