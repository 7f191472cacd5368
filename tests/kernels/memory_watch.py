"""Faults that the interpreter would hide, since it runs one program at a time on whole tiles."""

import numpy as np
import torch
from triton.runtime.interpreter import GridExecutor, InterpreterBuilder


def _span(tensor):
    """The address of the first entry, and the address after the last."""
    last = tensor[(-1,) * tensor.dim()]
    return tensor.data_ptr(), last.data_ptr() + last.nbytes


class MemoryWatch:
    """Fails a launch that leaves its tensors, or whose result on a GPU could depend on timing.

    A location that one program writes may be touched by no other. The writer may read it only on
    the other side of a barrier, because its threads do not run in step either.
    """

    def __init__(self, monkeypatch):
        self.launches = 0
        watch = self

        def wrap(owner, name, before):
            original = getattr(owner, name)

            def wrapper(self, *args, **kwargs):
                before(self, *args)
                return original(self, *args, **kwargs)

            monkeypatch.setattr(owner, name, wrapper)

        def load(builder, pointers, mask, *_):
            watch.access(builder.grid_idx, pointers.data[mask.data], writes=False)

        def store(builder, pointers, values, mask, *_):
            watch.access(builder.grid_idx, pointers.data[mask.data], writes=True)

        wrap(GridExecutor, "__call__", lambda _, *args: watch.start(args))
        wrap(InterpreterBuilder, "create_masked_load", load)
        wrap(InterpreterBuilder, "create_masked_store", store)
        wrap(InterpreterBuilder, "create_barrier", lambda _: watch.barrier())

    def start(self, args):
        self.launches += 1
        tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
        self.spans = [_span(tensor) for tensor in tensors if tensor.numel()]
        self.program = None
        self.own_reads, self.own_writes = set(), set()
        self.other_reads, self.other_writes = set(), set()

    def barrier(self):
        self.recent_reads, self.recent_writes = set(), set()

    def access(self, program, addresses, writes):
        if program != self.program:
            self.other_reads |= self.own_reads
            self.other_writes |= self.own_writes
            self.program, self.own_reads, self.own_writes = program, set(), set()
            self.barrier()
        if addresses.size == 0:
            return
        first, last = addresses.min(), addresses.max()
        assert any(begin <= first and last < end for begin, end in self.spans), "out of bounds"
        touched = set(addresses.tolist())
        assert touched.isdisjoint(self.other_writes), "another program writes here"
        assert touched.isdisjoint(self.recent_writes), "no barrier since the write"
        if writes:
            assert len(touched) == np.size(addresses), "one store writes a location twice"
            assert touched.isdisjoint(self.other_reads), "another program reads here"
            assert touched.isdisjoint(self.recent_reads), "no barrier since the read"
        (self.own_writes if writes else self.own_reads).update(touched)
        (self.recent_writes if writes else self.recent_reads).update(touched)
