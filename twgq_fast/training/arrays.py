"""What lets one piece of acting code run on NumPy arrays and on tensors.

A GPU needs tensors. On a CPU, NumPy moves rows up to ten times faster, and its small calls keep
the GIL, which each of torch's would hand to the learner.
"""

from types import ModuleType
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[Any] | Tensor


def library(example: Array) -> ModuleType:
    return np if isinstance(example, np.ndarray) else torch


def as_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


def copied(array: Array, dtype: torch.dtype) -> Tensor:
    """A tensor of `dtype` that owns its memory."""
    if isinstance(array, np.ndarray) and array.itemsize == dtype.itemsize:
        return torch.from_numpy(array.copy())
    return as_tensor(array).to(dtype, copy=True)


class Buffer:
    """A `tensor` that NumPy can reach too, if it is on the host.

    Attributes:
        native: NumPy's view there, and the tensor elsewhere.
    """

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self.native: Any = tensor.numpy() if tensor.is_cpu else tensor

    def like(self, example: Array) -> Any:
        return self.native if isinstance(example, np.ndarray) else self.tensor
