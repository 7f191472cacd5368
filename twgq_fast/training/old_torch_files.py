"""Reads torch's format from before 1.6, which torch 2.16 opens only by trusting the file's code.

Such a file is five pickles (a magic number, a version, the system, the contents, the keys of their
storages), and then each storage's length and bytes.
"""

import io
import pickle
from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor

_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "BFloat16Storage": torch.bfloat16,
    "BoolStorage": torch.bool,
    "ByteStorage": torch.uint8,
    "CharStorage": torch.int8,
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "IntStorage": torch.int32,
    "LongStorage": torch.int64,
    "ShortStorage": torch.int16,
}


def load(data: bytes) -> object:
    """The tensors and plain containers in `data`, on the CPU. A damaged file may raise anything."""
    file, storages = io.BytesIO(data), dict[str, Tensor]()

    def unpickle() -> Any:
        return _Unpickler(file, storages, len(data)).load()

    if unpickle() != _MAGIC:
        raise ValueError("torch.save did not write this")
    _version, _system, contents, keys = (unpickle() for _ in range(4))
    if sorted(keys) != sorted(storages):
        raise ValueError("the storages are not those of the tensors")
    for storage in map(storages.__getitem__, keys):
        length = int.from_bytes(file.read(8), "little")
        filled = file.readinto(storage.view(torch.uint8).numpy().data)
        if (length, filled) != (len(storage), storage.nbytes):
            raise ValueError("a storage is cut short")
    return contents


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, storages: dict[str, Tensor], file_size: int) -> None:
        super().__init__(file, encoding="utf-8")
        self._storages, self._room = storages, file_size

    def find_class(self, module: str, name: str) -> Any:
        # A pickle can set attributes on what it is given, so it gets functions of its own.
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch", _ if name in _STORAGES:
                return _STORAGES[name]
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda flat, start, shape, strides, *_: Tensor.as_strided(
                    flat, shape, strides, flat.storage_offset() + start
                )
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(f"GLOBAL {module}.{name} is not allowed")  # as torch words it

    def persistent_load(self, pid: Any) -> Tensor:
        _, dtype, key, _device, length, view = pid
        if key not in self._storages:
            self._room -= length * dtype.itemsize
            if self._room < 0:
                raise ValueError("the storages are larger than the file")
            self._storages[key] = torch.zeros(length, dtype=dtype)
        storage = self._storages[key]
        return storage if view is None else storage.narrow(0, *view[1:])
