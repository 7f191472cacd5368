"""CUDA graphs' rules on a CPU: the operators are recorded once, and repeated on the same memory.

Like a graph, a recording fixes shapes, addresses and Python values, and changes nothing while it
is made. Whatever would wait for a device, or copy from the host, fails.
"""

from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from twgq_fast.training.graphs import GraphPool
from twgq_kernels import cpu

HOST_READS = {"tolist", "numpy", "__array__", "cpu", "item", "tensor", "as_tensor"}
HOST_WRITES = {torch.ops.aten.lift_fresh.default, torch.ops.aten.lift_fresh_copy.default}
WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class HostSynchronisation(AssertionError):
    pass


class _NoHostReads(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ in HOST_READS:
            raise HostSynchronisation(func.__name__)
        return func(*args, **(kwargs or {}))


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _waits(op, args):
    if op in (torch.ops.aten.index.Tensor, torch.ops.aten.index_put_.default):
        return any(index.dtype == torch.bool for index in _tensors(args[1]))
    return op in HOST_WRITES or not WAITING.isdisjoint(op.tags)


class _Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if _waits(op, args):
            raise HostSynchronisation(str(op))
        given = dict(zip((a.name for a in op._schema.arguments), args, strict=False)) | kwargs
        for argument in op._schema.arguments:
            if argument.alias_info is not None and argument.alias_info.is_write:
                written = _tensors(given.get(argument.name))
                self.overwritten += [(t.detach(), t.detach().clone()) for t in written]
        with torch._C.DisableTorchFunction():  # the interpreter's own reads are the device's
            out = op(*args, **kwargs)
        if not op.is_view and torch.Tag.inplace_view not in op.tags:
            self.calls.append((op, *tree_map_only(torch.Tensor, _alias, (args, kwargs, out))))
        return out

    @torch.inference_mode()
    def undo(self):
        for tensor, saved in reversed(self.overwritten):
            tensor.copy_(saved)
        self.overwritten.clear()

    @torch.inference_mode()
    def replay(self):
        for op, args, kwargs, out in self.calls:
            for place, value in zip(_tensors(out), _tensors(op(*args, **kwargs)), strict=True):
                if place.data_ptr() != value.data_ptr():
                    place.copy_(value)


def _alias(tensor):
    return tensor.detach()


def _no_kernels(x, *, products=False):
    """The CPU's own kernels are no operators, so a recording would miss them."""


def record(work):
    recording = _Recording()
    with mock.patch.object(cpu, "kernels_for", _no_kernels), _NoHostReads(), recording:
        work()
    recording.undo()
    return recording.replay


def use_graph_stand_in(monkeypatch):
    monkeypatch.setattr(cpu, "kernels_for", _no_kernels)
    monkeypatch.setattr(GraphPool, "_record", lambda self, work: record(work))
