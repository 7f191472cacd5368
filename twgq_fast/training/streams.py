"""Working on a GPU beside the learner: a second stream, and what crosses to and from it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple, Self

import torch
from torch import Tensor

Layout = Mapping[str, tuple[tuple[int, ...], torch.dtype]]

ALIGNMENT = 256  # bytes, as the device's own allocations have


class Published(NamedTuple):
    """The weights after `version` updates, which a GPU may still be computing."""

    version: int
    weights: Tensor
    written: torch.cuda.Event | None

    @classmethod
    def now(cls, version: int, weights: Tensor) -> Self:
        """`weights` as the work queued on the current stream will leave them."""
        stream = torch.cuda.current_stream(weights.device) if weights.is_cuda else None
        return cls(version, weights, None if stream is None else stream.record_event())

    def is_ready(self) -> bool:
        return self.written is None or self.written.query()


class Lane:
    """A stream apart from its maker's, if `device` is a GPU and it is to be `separate`.

    Each block of `use` has finished on the device when it ends. So whatever it wrote may be read,
    and whatever it read may be freed, by any thread on any stream.
    """

    def __init__(self, device: torch.device, *, separate: bool) -> None:
        self.device, self._stream = device, None
        if separate and device.type == "cuda":
            self._home = torch.cuda.current_stream(device)
            # Its small kernels go ahead of the learner's queue.
            self._stream = torch.cuda.Stream(device, priority=-1)

    @property
    def is_separate(self) -> bool:
        return self._stream is not None

    def use(self) -> AbstractContextManager[None]:
        return nullcontext() if self._stream is None else _finished_on(self._stream)

    def catch_up(self) -> None:
        """Put the lane's next work after all that its maker's stream has been given."""
        if self._stream is not None:
            self._stream.wait_stream(self._home)

    def receive(self, published: Published, weights: Tensor) -> None:
        """Copy into `weights`, without waiting for the updates queued after these."""
        with self.use():
            if self._stream is not None and published.written is not None:
                self._stream.wait_event(published.written)
            weights.copy_(published.weights)

    def hand_over(self, tensors: Iterable[Tensor]) -> None:
        """Keep the memory of `tensors`, once freed, from reuse until the maker's stream is done."""
        if self._stream is not None:
            for tensor in tensors:
                tensor.record_stream(self._home)


@contextmanager
def _finished_on(stream: torch.cuda.Stream) -> Iterator[None]:
    with torch.cuda.stream(stream):
        yield
        stream.synchronize()


class Mailbox:
    """Tensors that lie on the host and on a lane's device, and cross in one copy.

    On a separate lane the host's memory is pinned, and the copy is only queued.

    Attributes:
        host, device: the tensors by name.
        arrays: `host` for NumPy.
    """

    def __init__(self, layout: Layout, lane: Lane) -> None:
        spans, size = {}, 0
        for name, (shape, dtype) in layout.items():
            length = math.prod(shape) * dtype.itemsize
            spans[name] = slice(size, size + length)
            size += length + -length % ALIGNMENT
        self._pinned = lane.is_separate
        self._host = torch.zeros(size, dtype=torch.uint8, pin_memory=self._pinned)
        self._device = torch.zeros(size, dtype=torch.uint8, device=lane.device)
        self.host, self.device = (
            {
                name: block[spans[name]].view(dtype).view(shape)
                for name, (shape, dtype) in layout.items()
            }
            for block in (self._host, self._device)
        )
        self.arrays = {name: tensor.numpy() for name, tensor in self.host.items()}

    def upload(self) -> None:
        self._device.copy_(self._host, non_blocking=self._pinned)

    def download(self) -> None:
        self._host.copy_(self._device, non_blocking=self._pinned)
