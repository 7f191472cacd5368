"""Capturing work as a CUDA graph, which is trusted only once it has matched the plain calls."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from twgq_fast.errors import TrainingError
from twgq_fast.garbage import uncollected

Work = Callable[[], None]

# The same kernels run both ways, but a library may sum in another order under capture.
TOLERANCE = 1e-2
ADVICE = "`--set cuda_graphs=false` trains without graphs"


class GraphPool:
    """Graphs on one `device` that share their scratch memory, and so must never run at once."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._memory: tuple[torch.cuda.Stream, torch.cuda._POOL_HANDLE] | None = None

    def capture(self, name: str, work: Work, state: Mapping[str, Tensor]) -> Work:
        """A function that repeats `work` on the current stream, in one launch.

        `work` must have fixed shapes and never wait for the device. It reads tensors that stay in
        place, and `state` is all that it writes for others to read. Capturing leaves `state` as
        it was. No other thread may launch kernels meanwhile.
        """
        before = _copies(state)
        work()  # which also compiles the kernels
        expected = _copies(state)
        _restore(state, before)
        try:
            replay = self._record(work)
            replay()
            for key, tensor in state.items():
                if not changed_alike(before[key], tensor, expected[key]):
                    raise TrainingError(f"the CUDA graph of {name} gives a wrong {key}; {ADVICE}")
        finally:
            _restore(state, before)
        return replay

    def renew(self) -> None:
        """Wait until the graphs so far may be dropped. Later ones get memory of their own."""
        if self._memory is not None:
            torch.cuda.synchronize(self._device)
            self._memory = self._memory[0], torch.cuda.graph_pool_handle()

    def _record(self, work: Work) -> Work:
        # Collecting an earlier graph would free it, which CUDA forbids during a capture.
        with torch.cuda.device(self._device), uncollected():
            if self._memory is None:
                self._memory = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
            stream, pool = self._memory
            graph = torch.cuda.CUDAGraph()
            try:
                # A checkpoint's writer may still be copying tensors to the host.
                with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                    work()
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                raise TrainingError(f"capturing a CUDA graph failed: {error}\n{ADVICE}") from error
        return graph.replay


def changed_alike(before: Tensor, actual: Tensor, expected: Tensor) -> bool:
    """Whether `actual` is `expected`, up to a small part of the change from `before`."""
    if not expected.is_floating_point():
        return torch.equal(actual, expected)
    finite = expected.isfinite()
    if not torch.equal(actual.isfinite(), finite):
        return False
    error, change = (
        torch.linalg.vector_norm(torch.where(finite, t.float().nan_to_num(0) - expected, 0))
        for t in (actual, before)
    )
    return bool(error <= TOLERANCE * change)


def _copies(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {key: tensor.clone() for key, tensor in state.items()}


def _restore(state: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> None:
    for key, tensor in state.items():
        tensor.copy_(saved[key])
