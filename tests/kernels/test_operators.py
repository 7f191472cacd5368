"""What holds for all three ops: torch's tooling accepts them, and the kernels are sound."""

import pytest
import torch

from twgq_kernels import TemporalCache, graph_conv, temporal_conv, temporal_conv_step
from twgq_kernels.selfcheck.inputs import RandomInputs
from twgq_kernels.selfcheck.tolerance import require_close, rms_tolerance

DILATIONS = (1, 2)
triton_only = pytest.mark.parametrize("backend", ["triton"], indirect=True)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


class Problem:
    """The inputs of all three ops, for teams of five."""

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


def test_compiles_into_one_graph_for_any_number_of_steps(backend, random):
    torch.compiler.reset()
    # Inductor adds nothing to check on a CPU, and takes long to start there.
    inductor = backend == "triton" and random.device.type == "cuda"
    compiler = "inductor" if inductor else "aot_eager"
    compiled = torch.compile(Problem.forward, fullgraph=True, dynamic=True, backend=compiler)
    for stance, lengths in (("default", [3, 8]), ("fail_on_recompile", [7, 1, 9])):
        first, second = (Problem(random.device, lengths, dtype=torch.float32) for _ in range(2))
        with torch.compiler.set_stance(stance):
            results = first.results(backend, compiled)
        for actual, expected in zip(results, second.results(backend), strict=True):
            require_close("compiled", "a result", actual, expected, rms_tolerance(torch.float32, 4))


def test_autocast_changes_nothing(backend, random):
    def under_autocast(problem, backend):
        with torch.autocast(random.device.type, torch.bfloat16):
            return problem.forward(backend)

    first, second = (Problem(random.device, [3, 8], dtype=torch.float32) for _ in range(2))
    torch.testing.assert_close(first.results(backend, under_autocast), second.results(backend))


@triton_only
def test_results_repeat_bit_for_bit(backend, random):
    lengths = [50] * 40 if random.device.type == "cuda" else [30, 25]
    assert_identical(*(Problem(random.device, lengths).results() for _ in range(2)))


@triton_only
def test_second_derivatives_are_refused(backend, random):
    p = Problem(random.device, [3])
    out, _ = p.forward(backend)
    (grad,) = torch.autograd.grad(out, p.x, out, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        grad.sum().backward()


@pytest.mark.skipif(torch.cuda.is_available(), reason="watches the interpreter's memory accesses")
@pytest.mark.parametrize("width", [64, 72])
def test_no_races_and_no_access_out_of_bounds(device, monkeypatch, width):
    from tests.kernels.memory_watch import MemoryWatch

    watch = MemoryWatch(monkeypatch)
    Problem(device, [1, 14], width).results()
    assert watch.launches == 9  # Sequence 2 + 3, graph 1 + 2, step 1.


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
def test_cuda_graph_capture(device):
    expected = Problem(device, [20, 9]).results()
    problem, graph = Problem(device, [20, 9]), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        actual = problem.results()
    graph.replay()
    assert_identical(actual, expected)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
def test_device_that_is_not_current(device):
    assert_identical(*(Problem(f"cuda:{index}", [20, 9]).results() for index in (1, 0)))
