"""Compile the kernels for a GPU that is not there, and report the resources each one uses.

Run as a script, without TRITON_INTERPRET. The ops are called on CPU tensors under a stand-in
driver, with launches turned into compilations, so each kernel gets the very arguments, settings
and specialisation that a run would give it. Reads a JSON list of cases; prints a JSON list that
has, for each case, one report per launch.
"""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

from twgq_fast.training.gather_kernel import gather_rows
from twgq_kernels import TemporalCache
from twgq_kernels.gcn import ops as gcn_ops
from twgq_kernels.gru import ops as gru_ops
from twgq_kernels.mix import ops as mix_ops
from twgq_kernels.pick import ops as pick_ops
from twgq_kernels.returns import ops as returns_ops
from twgq_kernels.tcn import ops as tcn_ops

DILATIONS = (1, 2, 4)


@dataclass
class StandInDriver:
    arch: int

    def get_current_device(self):
        return self.arch  # Triton caches the target by device, so each target is its own device.

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", self.arch, 32)


def run_op(op, dtype, width, agents, steps):
    x = torch.zeros(steps, agents, width, dtype=dtype, requires_grad=op != "step")
    layers = len(DILATIONS)
    shapes = [(3, width, width), (width,), (width, width), (width,)]
    weights = [torch.zeros(layers, *shape) for shape in shapes]
    if op == "step":
        state = TemporalCache(steps, agents, width, DILATIONS, dtype=dtype, device="cpu")
        tcn_ops.step(x, torch.arange(steps), state.ring, state.count, *weights, DILATIONS)
        return
    if op == "gather":
        for out in (x.detach()[..., 3:], x.detach() > 0, torch.arange(steps)):
            gather_rows(torch.zeros(steps + 1, dtype=torch.int64)[steps % 2 :], out)
        return
    if op == "pick":
        pick_ops.forward(x.detach(), x > 0, x.detach())
        return
    if op == "returns":
        rows = torch.zeros(steps)
        returns_ops.forward(rows, rows, rows > 0, rows > 0, 0.99, 0.6 * (steps > 1), steps)
        return
    if op == "sequence":
        out = tcn_ops.sequence(x, torch.arange(steps), *weights, DILATIONS)[0]
    elif op == "gru":
        inputs = torch.cat([x, x], -1), torch.ones(steps, dtype=torch.int64)
        weights = [weight.detach() for weight in torch.nn.GRUCell(2 * width, width).parameters()]
        with torch.no_grad():
            gru_ops.forward(*inputs, *weights, False)
        out = gru_ops.forward(*inputs, *weights, True)[0]
    elif op == "mix":
        out = mix_ops.forward(torch.zeros(steps, agents), x, x[:, 0], x[:, 0])
    else:
        edges = torch.zeros(steps, agents, agents, dtype=dtype)
        out = gcn_ops.forward(x, edges, torch.zeros(2, width, width), None, True, 0.0, 1.0)[0]
    out.backward(torch.zeros_like(out))


@cache
def describe(kernel):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    ptx = kernel.asm["ptx"]
    return {
        "name": kernel.name,
        "binary": kernel.hash,
        "shared": kernel.metadata.shared,
        "registers": int(re.search(r"REG:(\d+)", usage)[1]),
        "stack": int(re.search(r"STACK:(\d+)", usage)[1]),
        "mma": "mma.sync" in ptx,
        "wgmma": "wgmma.mma_async" in ptx,
        "atomics": bool(re.search(r"\b(atom|red)\.", ptx)),
        "prefetches": "cp.async" in ptx,
        "wide_loads": bool(re.search(r"ld\.global\S*\.v4\.b32|cp\.async\.cg", ptx)),
    }


def main():
    launched = []
    run = JITFunction.run

    def compile_only(self, *args, warmup, **kwargs):
        launched.append(run(self, *args, warmup=True, **kwargs))

    JITFunction.run = compile_only
    reports = []
    for case in json.loads(sys.argv[1]):
        triton.runtime.driver.set_active(StandInDriver(case["arch"]))
        tf32 = case["precision"] == "tf32"
        torch.backends.cuda.matmul.fp32_precision = "tf32" if tf32 else "ieee"
        dtype = torch.float32 if tf32 else getattr(torch, case["precision"])
        launched.clear()
        for steps in case["steps"]:
            run_op(case["op"], dtype, case["width"], case["agents"], steps)
        reports.append([describe(kernel) for kernel in launched])
    print(json.dumps(reports))


if __name__ == "__main__":
    main()
