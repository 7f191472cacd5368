import pytest
import torch

from tests.synthetic import relative_error
from twgq_kernels.dense import dense


@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(3, 5, 7), (700, 64, 96), (999, 204, 10)])
@pytest.mark.parametrize("relu", [False, True])
def test_dense_matches_float64_on_strided_inputs(cpu_dtype, rows, inputs, outputs, relu):
    dtype, tolerance = cpu_dtype, 1e-6 if cpu_dtype == torch.float32 else 6e-3
    torch.manual_seed(0)
    shapes = (rows, 2, 2 * inputs), (inputs, 2 * outputs), (2 * outputs,), (rows, 2, 2 * outputs)
    x, weight, bias, upstream = (torch.randn(shape).to(dtype) for shape in shapes)
    leaves = [t[..., ::2].requires_grad_() for t in (x, weight.float(), bias.float())]
    exact = [leaf.detach().double().requires_grad_() for leaf in leaves]
    out = dense(*leaves, relu=relu)
    expected = exact[0] @ exact[1] + exact[2]
    # The ReLU's own mask, since rounding may flip the sign of a value next to zero.
    expected = expected * (out > 0) if relu else expected
    assert out.dtype == dtype
    assert relative_error(out, expected) < tolerance
    assert (out > 0).double().mean() > 0.2
    assert bool((out < 0).any()) != relu
    grads = torch.autograd.grad(out, leaves, upstream[..., ::2])
    wanted = torch.autograd.grad(expected, exact, upstream[..., ::2].double())
    for grad, exact_grad in zip(grads, wanted, strict=True):
        assert relative_error(grad, exact_grad) < tolerance
