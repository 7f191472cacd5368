"""What holds for every op: torch's tooling accepts them, and the kernels are sound."""

import pytest
import torch

from twgq_kernels import (
    TemporalCache,
    graph_conv,
    gru_sequence,
    lambda_returns,
    monotonic_mix,
    pick_best,
    temporal_conv,
    temporal_conv_step,
)
from twgq_kernels.selfcheck.inputs import RandomInputs
from twgq_kernels.selfcheck.tolerance import require_close, rms_tolerance

DILATIONS = (1, 2)
triton_only = pytest.mark.parametrize("backend", ["triton"], indirect=True)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


class Problem:
    """The inputs of the three convolutions, for teams of five."""

    launches = 9  # Sequence 2 + 3, graph 1 + 2, step 1.

    def __init__(self, device, lengths, width=64, dtype=torch.bfloat16):
        random, steps = RandomInputs(device), sum(lengths)
        self.x, self.position = random.episodes(lengths, 5, width, dtype)
        self.weights = random.temporal_weights(len(DILATIONS), width)
        _, self.edges, self.weight = random.graph(steps, 5, width, 2, dtype)
        self.mask = random.mask(steps, 5, 5)
        self.slots = random.subset(steps + 2, steps)
        self.cache = TemporalCache(steps + 2, 5, width, DILATIONS, dtype=dtype, device=device)
        self.cache.ring.copy_(random.normal(*self.cache.ring.shape))
        self.cache.count += 6
        self.leaves = [t.requires_grad_() for t in (self.x, self.edges, self.weight, *self.weights)]

    def forward(self, backend):
        u = temporal_conv(self.x, self.position, *self.weights, DILATIONS, backend=backend)
        g = graph_conv(u, self.edges, self.weight, mask=self.mask, sigmoid=True, backend=backend)
        return g, temporal_conv_step(self.x, self.slots, self.cache, *self.weights, backend=backend)

    def results(self, backend="triton", forward=forward):
        """Every output, gradient and piece of state."""
        out, stepped = forward(self, backend)
        grads = torch.autograd.grad(out, self.leaves, out.detach())
        return [out.detach(), stepped, *grads, self.cache.ring, self.cache.count]


class ValueProblem:
    """The inputs of the GRU, the mix, the pick and the returns, for teams of five."""

    launches = 7  # GRU 1 + 2, mix 1 + 1, pick 1, returns 1.

    def __init__(self, device, lengths, width=64, dtype=torch.bfloat16):
        random, steps = RandomInputs(device), sum(lengths)
        self.x = random.normal(steps, 5, 24, dtype=dtype)
        self.lengths = torch.tensor(lengths, device=device)
        self.weights = random.gru_weights(24, width)
        _, *self.mixing = random.mix(steps, 5, width, dtype)
        self.choices = random.choices(steps, 5, 9)
        self.rows = random.transitions(lengths)
        self.leaves = [t.requires_grad_() for t in (self.x, *self.weights, *self.mixing)]

    def forward(self, backend):
        h = gru_sequence(self.x, self.lengths, *self.weights, backend=backend)
        return (
            monotonic_mix(h.sum(-1), *self.mixing, backend=backend),
            pick_best(*self.choices, backend=backend),
            lambda_returns(*self.rows, 0.9, 0.5, len(h), backend=backend),
        )

    def results(self, backend="triton", forward=forward):
        """Every output and gradient."""
        out, *others = forward(self, backend)
        return [out.detach(), *others, *torch.autograd.grad(out, self.leaves, out.detach())]


each_problem = pytest.mark.parametrize("kind", [Problem, ValueProblem])


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, check_device=False)


@triton_only
def test_opcheck(backend, random):
    p, ops = Problem(random.device, [2, 4]), torch.ops.twgq
    torch.library.opcheck(ops.tcn_sequence, (p.x, p.position, *p.weights, DILATIONS))
    for mask in (None, p.mask):
        torch.library.opcheck(ops.gcn, (p.x, p.edges, p.weight, mask, True, 0.0, 1.0))
    x, *weights = (tensor.detach() for tensor in (p.x, *p.weights))
    state = (p.cache.ring, p.cache.count)
    torch.library.opcheck(ops.tcn_step, (x, p.slots, *state, *weights, DILATIONS))


@triton_only
def test_opcheck_of_the_value_ops(backend, random):
    p, ops = ValueProblem(random.device, [1, 2], 16), torch.ops.twgq
    torch.library.opcheck(ops.gru, (p.x, p.lengths, *p.weights, True))
    x, *weights = (tensor.detach() for tensor in (p.x, *p.weights))
    torch.library.opcheck(ops.gru, (x, p.lengths, *weights, False))
    torch.library.opcheck(ops.mix, (random.normal(3, 5).requires_grad_(), *p.mixing))
    torch.library.opcheck(ops.pick, p.choices)
    torch.library.opcheck(ops.returns, (*p.rows, 0.9, 0.5, 2))
    with pytest.raises(ValueError, match="keep=True"):
        ops.gru(p.x, p.lengths, *p.weights, False)


# The GRU's other routes read the lengths on the host.
@pytest.mark.parametrize(
    ("kind", "backend"),
    [(Problem, "torch"), (Problem, "triton"), (ValueProblem, "triton")],
    indirect=["backend"],
)
def test_compiles_into_one_graph_for_any_number_of_steps(backend, random, kind):
    torch.compiler.reset()
    # Inductor adds nothing to check on a CPU, and takes long to start there.
    inductor = backend == "triton" and random.device.type == "cuda"
    compiler = "inductor" if inductor else "aot_eager"
    compiled = torch.compile(kind.forward, fullgraph=True, dynamic=True, backend=compiler)
    for stance, lengths in (("default", [4, 8]), ("fail_on_recompile", [7, 1, 9])):
        first, second = (kind(random.device, lengths, dtype=torch.float32) for _ in range(2))
        with torch.compiler.set_stance(stance):
            results = first.results(backend, compiled)
        for actual, expected in zip(results, second.results(backend), strict=True):
            require_close("compiled", "a result", actual, expected, rms_tolerance(torch.float32, 4))


@each_problem
def test_autocast_changes_nothing(backend, random, kind):
    def under_autocast(problem, backend):
        with torch.autocast(random.device.type, torch.bfloat16):
            return problem.forward(backend)

    first, second = (kind(random.device, [3, 8], dtype=torch.float32) for _ in range(2))
    torch.testing.assert_close(first.results(backend, under_autocast), second.results(backend))


@triton_only
@each_problem
def test_results_repeat_bit_for_bit(backend, random, kind):
    lengths = [50] * 40 if random.device.type == "cuda" else [30, 25]  # several partial sums
    assert_identical(*(kind(random.device, lengths).results() for _ in range(2)))


@triton_only
@each_problem
def test_second_derivatives_are_refused(backend, random, kind):
    p = kind(random.device, [3])
    out, *_ = p.forward(backend)
    (grad,) = torch.autograd.grad(out, p.x, out, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        grad.sum().backward()


@pytest.mark.skipif(torch.cuda.is_available(), reason="watches the interpreter's memory accesses")
@pytest.mark.parametrize("width", [64, 72])
@each_problem
def test_no_races_and_no_access_out_of_bounds(device, monkeypatch, width, kind):
    from tests.kernels.memory_watch import MemoryWatch

    watch = MemoryWatch(monkeypatch)
    kind(device, [1, 14], width).results()
    assert watch.launches == kind.launches


def test_rows_more_than_2_to_the_31_elements_apart(device):
    if device.type == "cuda" and torch.cuda.mem_get_info()[0] < 6 << 30:
        pytest.skip("needs 6 GB of GPU memory")
    near, far = Problem(device, [4]), Problem(device, [4])
    # Only the rows themselves are touched, so on a CPU the gaps take no memory.
    stride = 2**31 // 19 // 64 * 64 + 64
    spread = torch.empty_strided(
        (4, 5, 64), (5 * stride, stride, 1), dtype=far.x.dtype, device=device
    )
    far.x = far.leaves[0] = spread.copy_(far.x.detach()).requires_grad_()
    assert_identical(far.results(), near.results())

    def graph_results(p):
        out = graph_conv(p.x, p.edges, p.weight, sigmoid=True, backend="triton")
        return out, *torch.autograd.grad(out, p.leaves[:3], p.x.detach())

    assert_identical(graph_results(far), graph_results(near))


@needs_gpu
@each_problem
def test_cuda_graph_capture(device, kind):
    expected = kind(device, [20, 9]).results()
    problem, graph = kind(device, [20, 9]), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        actual = problem.results()
    graph.replay()
    assert_identical(actual, expected)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
@each_problem
def test_device_that_is_not_current(device, kind):
    assert_identical(*(kind(f"cuda:{index}", [20, 9]).results() for index in (1, 0)))
