import pytest
import torch

from tests.synthetic import relative_error
from twgq_kernels.gru import cpu_scan, gru_sequence, reference

LENGTHS = [1, 9, 2, 23, 1]
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def arguments(agents, width, dtype=torch.float32, device="cpu"):
    torch.manual_seed(agents * width)
    x = torch.randn(sum(LENGTHS), agents, 48)[..., ::2].to(device, dtype)
    return x, *(p.detach().to(device) for p in torch.nn.GRU(24, width).parameters())


def results(op, x, *weights):
    """The output and every gradient."""
    leaves = [tensor.detach().requires_grad_() for tensor in (x, *weights)]
    out = op(leaves[0], LENGTHS, *leaves[1:])
    upstream = torch.randn(out.shape, generator=torch.Generator().manual_seed(0)).to(out)
    return out, *torch.autograd.grad(out, leaves, upstream)


def assert_matches_reference(tensors, tolerance):
    expected = results(reference.gru_sequence, *(tensor.double() for tensor in tensors))
    for actual, wanted in zip(results(gru_sequence, *tensors), expected, strict=True):
        assert relative_error(actual, wanted) < tolerance


@pytest.mark.parametrize(
    ("agents", "width"), [(1, 16), (2, 32), (3, 64), (4, 80), (5, 64), (6, 128), (27, 64), (7, 256)]
)
def test_cpu_scan_matches_reference(cpu_dtype, agents, width):
    tolerance = 2e-6 if cpu_dtype == torch.float32 else 1e-2
    assert_matches_reference(arguments(agents, width, cpu_dtype), tolerance)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("device_name", DEVICES)
@pytest.mark.parametrize("width", [20, 72])
def test_padded_route_matches_reference(device_name, width):
    tensors = arguments(3, width, device=device_name)
    assert not cpu_scan.supports(tensors[0], width)
    # cuDNN multiplies in tf32.
    assert_matches_reference(tensors, 2e-6 if device_name == "cpu" else 3e-3)


def test_reference_is_torchs_gru():
    x, *weights = (tensor.double() for tensor in arguments(3, 16))
    gru = torch.nn.GRU(24, 16).double()
    gru.load_state_dict(dict(zip(gru.state_dict(), weights, strict=True)))
    expected = torch.cat([gru(episode)[0] for episode in x.split(LENGTHS)])
    torch.testing.assert_close(reference.gru_sequence(x, LENGTHS, *weights), expected)


def test_every_argument_may_be_named():
    x, *weights = arguments(3, 16)
    named = dict(zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), weights, strict=True))
    out = gru_sequence(lengths=LENGTHS, x=x, **named)
    assert torch.equal(out, gru_sequence(x, LENGTHS, *weights))


def test_saturated_gates_stay_exact():
    x, *weights = arguments(3, 32)
    expected = reference.gru_sequence(1e6 * x.double(), LENGTHS, *(w.double() for w in weights))
    assert relative_error(gru_sequence(1e6 * x, LENGTHS, *weights), expected) < 1e-5


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_nan_reaches_only_its_own_agents_later_steps(dtype):
    x, *weights = arguments(3, 32, dtype)
    x[4, 1, 0] = torch.nan
    expected = torch.zeros(x.shape[:2], dtype=torch.bool)
    expected[4:10, 1] = True
    assert torch.equal(gru_sequence(x, LENGTHS, *weights).isnan().any(-1), expected)


@pytest.mark.parametrize("lengths", [[], [35], [37], [36, 0], [37, -1]])
def test_lengths_that_do_not_cover_the_steps_are_refused(lengths):
    x, *weights = arguments(2, 16)
    with pytest.raises(ValueError, match="add up to 36"):
        gru_sequence(x, lengths, *weights)
