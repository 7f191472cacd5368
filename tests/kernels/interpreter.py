"""Make Triton's interpreter round as a GPU does, and run faster.

As shipped, it multiplies the bit patterns of bfloat16 operands, truncates when it converts to
bfloat16, and ignores tf32.
"""

from dataclasses import replace

import numpy as np
import torch
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.interpreter import (
    InterpretedFunction,
    InterpreterBuilder,
    TensorHandle,
    interpreter_builder,
)


def _as_float32(handle):
    if handle.dtype.scalar == tl.bfloat16:
        return (handle.data.astype(np.uint32) << 16).view(np.float32)
    return handle.data.astype(np.float32)


def _dot(self, a, b, total, input_precision, max_num_imprecise_acc):
    operands = [_as_float32(a), _as_float32(b)]
    if a.dtype.scalar == tl.float32 and input_precision.name == "TF32":
        # Tensor cores ignore the low 13 bits.
        operands = [(x.view(np.uint32) & 0xFFFFE000).view(np.float32) for x in operands]
    return TensorHandle(np.matmul(*operands) + total.data, tl.float32)


def install(monkeypatch):
    cast = InterpreterBuilder.cast_impl

    def rounding_cast(self, source, target):
        types = source.dtype.scalar, target.scalar
        if types == (tl.float32, tl.bfloat16):
            rounded = torch.tensor(source.data).bfloat16()
            return TensorHandle(rounded.view(torch.uint16).numpy(), tl.bfloat16)
        if types == (tl.bfloat16, tl.float32):
            return TensorHandle(_as_float32(source), tl.float32)
        return cast(self, source, target)

    call = InterpretedFunction.__call__

    def quick_call(self, *args, **kwargs):
        # The launch has patched `tl` already; doing so again for each helper is very slow.
        if self.fn.__module__.startswith("twgq_kernels"):
            return self.rewrite()(*args, **kwargs)
        return call(self, *args, **kwargs)

    patch_tensor = interpreter._patch_lang_tensor

    def patch_with_loop_bounds(tensor, scope):
        # Triton 3.6 calls int() on a one-element array, which NumPy refuses from 2.4 on.
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    monkeypatch.setattr(interpreter, "_patch_lang_tensor", patch_with_loop_bounds)
    monkeypatch.setattr(InterpreterBuilder, "cast_impl", rounding_cast)
    monkeypatch.setattr(InterpreterBuilder, "create_dot", _dot)
    monkeypatch.setattr(InterpretedFunction, "__call__", quick_call)
    # These slow overflow tests feed assertions that only debug builds make.
    options = replace(interpreter_builder.options, sanitize_overflow=False)
    monkeypatch.setattr(interpreter_builder, "options", options)
