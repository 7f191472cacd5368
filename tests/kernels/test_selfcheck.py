"""The start-up check passes sound ops and catches planted faults."""

from functools import partial

import pytest
import torch

from tests.kernels.cases import PRECISIONS
from twgq_kernels import TemporalCache, cpu
from twgq_kernels.backend import CLAMP_IS_CLOSED
from twgq_kernels.gcn import reference as gcn_reference
from twgq_kernels.gcn import torch_route as gcn_route
from twgq_kernels.selfcheck import KernelMismatch, check_kernels, check_value_kernels, values
from twgq_kernels.tcn import reference as tcn_reference
from twgq_kernels.tcn import torch_route as tcn_route

SIZES = {
    "agents": 10,
    "temporal_width": 64,
    "dilations": (1, 2, 4),
    "graph_width": 64,
    "graph_layers": 2,
    "lengths": [70, 45, 90],
    "slots": 4,
}


def check(dtype, device="cpu", backend="torch", **sizes):
    check_kernels(**(SIZES | sizes), dtype=dtype, step_dtype=dtype, device=device, backend=backend)


def check_values(dtype, device="cpu", backend="torch", **sizes):
    usual = {"agents": 10, "gru_inputs": 128, "gru_width": 64, "mixer_width": 32, "actions": 18}
    sizes = usual | {"lengths": [30, 9, 20]} | sizes
    check_value_kernels(**sizes, dtype=dtype, device=device, backend=backend)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_sound_ops_pass_and_leave_the_global_generator_alone(
    backend, random, use_precision, precision
):
    interpreted = backend == "triton" and random.device.type == "cpu"
    sizes = {"agents": 2, "lengths": [5], "dilations": (1, 2)} if interpreted else {}
    state = torch.get_rng_state()
    with torch.no_grad():
        check(use_precision(precision), random.device, backend, **sizes)
        sizes = {"lengths": [2]} if interpreted else {}
        check_values(use_precision(precision), random.device, backend, **sizes)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("agents", "width", "layers"), [(1, 16, 1), (2, 16, 4), (3, 64, 3), (27, 32, 4), (64, 16, 2)]
)
def test_no_false_alarm_in_bfloat16(agents, width, layers):
    widths = {"temporal_width": width, "graph_width": width}
    depths = {"dilations": (1, 2, 4, 8)[:layers], "graph_layers": layers}
    check(torch.bfloat16, agents=agents, lengths=[1], slots=1, **widths, **depths)
    sizes = {"gru_inputs": width, "gru_width": width, "mixer_width": width}
    check_values(torch.bfloat16, agents=agents, lengths=[1], **sizes)


def with_input(index, change):
    """A fault that passes argument `index` through `change`."""

    def fault(op, *args):
        return op(*args[:index], change(args[index]), *args[index + 1 :])

    return fault


def with_gradient(index, change):
    """A fault that passes the gradient of argument `index` through `change`."""

    def hooked(tensor):
        alias = tensor.view_as(tensor)
        if alias.requires_grad:
            alias.register_hook(change)
        return alias

    return with_input(index, hooked)


def with_output(change):
    return lambda op, *args: change(op(*args))


def last_row_set_to(value):
    def change(tensor):
        tensor = tensor.clone()
        tensor[-1, -1] = value
        return tensor

    return change


def last_steps_left_out_of_weight_gradient(op, features, edges, weight, *options):
    summed = op(features[:-3], edges[:-3], weight, None, *options[1:])
    return torch.cat([summed, op(features[-3:], edges[-3:], weight.detach(), None, *options[1:])])


def wrong_gradient_on_the_bound(op, features, edges, weight, mask, sigmoid, low, high):
    if CLAMP_IS_CLOSED:
        edges = torch.where(edges == high, edges.detach(), edges)
    elif not sigmoid:
        high += 1e-6
    return op(features, edges, weight, mask, sigmoid, low, high)


def with_relu(reference, relu):
    """A fault that runs the reference in float32, with `relu` in place of the real one."""

    def fault(op, *args):
        floats = [a.float() if torch.is_tensor(a) and a.is_floating_point() else a for a in args]
        return reference(*floats, relu=relu).to(args[0].dtype)

    return fault


def ungated(total):
    return total + (total.relu() - total).detach()


SEQUENCE, STEP, GRAPH = (tcn_route, "sequence"), (tcn_route, "step"), (gcn_route, "forward")
FAULTS = {
    "taps swapped": (SEQUENCE, with_input(2, lambda w: w[:, [0, 2, 1]]), "the output"),
    "episodes joined": (SEQUENCE, with_input(1, lambda p: torch.arange(len(p))), "the output"),
    "one row zero": (SEQUENCE, with_output(last_row_set_to(0.0)), "the output"),
    "one row NaN": (SEQUENCE, with_output(last_row_set_to(torch.nan)), "the output"),
    "one gradient row zero": (SEQUENCE, with_gradient(0, last_row_set_to(0.0)), "of x"),
    "3% off": (SEQUENCE, with_gradient(2, lambda g: 1.03 * g), "of conv_weight"),
    "layers swapped": (SEQUENCE, with_gradient(3, lambda g: g.flip(0)), "of conv_bias"),
    "transposed": (SEQUENCE, with_gradient(4, lambda g: g.mT), "of res_weight"),
    "one entry zero": (SEQUENCE, with_gradient(5, last_row_set_to(0.0)), "of res_bias"),
    "no ReLU": (SEQUENCE, with_relu(tcn_reference.sequence, lambda t: t), "the output"),
    "no ReLU gradient": (SEQUENCE, with_relu(tcn_reference.sequence, ungated), "of x"),
    "ring not kept": (STEP, with_input(2, torch.zeros_like), "the output"),
    "count not kept": (STEP, with_input(3, torch.clone), "the output"),
    "slots sorted": (STEP, with_input(1, lambda s: s.sort().values), "the output"),
    "edges transposed": (GRAPH, with_input(1, lambda e: e.mT), "the output"),
    "mask ignored": (GRAPH, with_input(3, lambda _: None), "the output"),
    "no lower bound": (GRAPH, with_input(5, lambda _: -torch.inf), "the output"),
    "one feature row zero": (GRAPH, with_gradient(0, last_row_set_to(0.0)), "of features"),
    "edge gradient 3% off": (GRAPH, with_gradient(1, lambda g: 0.97 * g), "of edges"),
    "on the bound": (GRAPH, wrong_gradient_on_the_bound, "of edges"),
    "short sum": (GRAPH, last_steps_left_out_of_weight_gradient, "of weight"),
    "no graph ReLU gradient": (GRAPH, with_relu(gcn_reference.forward, ungated), "of features"),
}
NAMES = {SEQUENCE: "temporal_conv", STEP: "temporal_conv_step", GRAPH: "graph_conv"}


@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault_is_caught_at_the_loosest_tolerance(monkeypatch, name):
    target, fault, tensor = FAULTS[name]
    op = getattr(*target)
    monkeypatch.setattr(cpu, "PRODUCT_KERNELS", {})  # which would bypass the faulty route
    if target is GRAPH:  # whose last argument, `join`, the reference lacks
        monkeypatch.setattr(*target, lambda *args: fault(partial(op, join=False), *args[:-1]))
    else:
        monkeypatch.setattr(*target, lambda *args: fault(op, *args))
    message = rf"^{NAMES[target]}: .*{tensor} \(shape \[\d.*error \S+, tolerance \S+$"
    with pytest.raises(KernelMismatch, match=message):
        check(torch.bfloat16)


def wrong_without_gradients(op, *args):
    return op(*args) * (1.0 if torch.is_grad_enabled() else 0.9)


GRU, MIX, PICK, RETURNS = "gru_sequence", "monotonic_mix", "pick_best", "lambda_returns"
VALUE_FAULTS = {
    "episodes joined": (GRU, with_input(1, lambda n: n.sum()[None]), "the output"),
    "one state zero": (GRU, with_output(last_row_set_to(0.0)), "the output"),
    "wrong without gradients": (GRU, wrong_without_gradients, "without gradients"),
    "one gradient row zero": (GRU, with_gradient(0, last_row_set_to(0.0)), "of x"),
    "3% off": (GRU, with_gradient(3, lambda g: 1.03 * g), "of weight_hh"),
    "gates out of order": (GRU, with_gradient(5, lambda g: g.roll(64)), "of bias_hh"),
    "rounded q": (MIX, with_input(0, lambda q: q.bfloat16().float()), "the output"),
    "no sign": (MIX, with_input(1, lambda w: w - w.detach() + w.detach().abs()), "of w1"),
    "mask ignored": (PICK, with_input(1, torch.ones_like), "the output"),
    "last of a tie": (PICK, lambda op, *args: op(*(t.flip(-1) for t in args)), "the output"),
    "no bootstrap": (RETURNS, with_input(2, torch.ones_like), "the output"),
    "returns joined": (RETURNS, with_input(3, torch.ones_like), "the output"),
    "short reach": (RETURNS, with_input(6, lambda longest: longest // 2), "the output"),
}


@pytest.mark.parametrize("name", VALUE_FAULTS)
def test_planted_fault_in_a_value_op_is_caught(monkeypatch, name):
    target, fault, tensor = VALUE_FAULTS[name]
    op = partial(getattr(values, target), backend="torch")
    monkeypatch.setattr(values, target, lambda *args, backend: fault(op, *args))
    with pytest.raises(KernelMismatch, match=rf"^{target}: .*{tensor} \(shape"):
        check_values(torch.bfloat16)


def test_reset_that_does_nothing_is_caught(monkeypatch):
    monkeypatch.setattr(TemporalCache, "reset", lambda self, slots: None)
    with pytest.raises(KernelMismatch, match="temporal_conv_step"):
        check(torch.bfloat16)


def test_bfloat16_rounding_is_not_taken_for_float32(monkeypatch, use_precision):
    op = gcn_route.forward

    def rounded(features, edges, *rest):
        return op(features.bfloat16(), edges.bfloat16(), *rest).float()

    monkeypatch.setattr(gcn_route, "forward", rounded)
    with pytest.raises(KernelMismatch, match="graph_conv"):
        check(use_precision("float32"))
