"""Loads the game's protocol under a current protobuf.

The modules of Blizzard's s2clientprotocol come from a compiler so old that no protobuf after 3.20
runs them. Each one also holds its schema as bytes, and that is all that protobuf needs.
"""

import ast
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_MODULE = re.compile(r"s2clientprotocol\.\w+_pb2")
_SCHEMA = re.compile(rb"serialized_pb=(?:_b\(|b)('.*')")


def allow_imports() -> None:
    """Call this before anything imports s2clientprotocol, as pysc2, smac and smacv2 do."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if _MODULE.fullmatch(name) else None
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from google.protobuf import descriptor_pb2, descriptor_pool
        from google.protobuf.internal import builder

        found = _SCHEMA.search(self.get_data(self.path))
        if found is None:  # a later compiler's, which needs no help
            return super().exec_module(module)
        schema = ast.literal_eval(f"b{found[1].decode()}")
        for needed in descriptor_pb2.FileDescriptorProto.FromString(schema).dependency:
            import_module(f"{needed.removesuffix('.proto').replace('/', '.')}_pb2")
        names = vars(module)
        names["DESCRIPTOR"] = file = descriptor_pool.Default().AddSerializedFile(schema)
        builder.BuildMessageAndEnumDescriptors(file, names)
        builder.BuildTopDescriptorsAndMessages(file, self.name, names)
