from types import ModuleType

# The kernels of csrc/cpu for each instruction set that this processor has, fastest first.
FLOAT32: dict[str, ModuleType]
BFLOAT16: dict[str, ModuleType]
