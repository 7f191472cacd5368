"""The project's one YAML reader, whose errors name the file and the line."""

import re
from pathlib import Path
from typing import Any

import yaml

from twgq_fast.errors import UserError


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        # Checked before merge keys (<<) are expanded, since a merged key may be overridden.
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if (key.tag, key.value) in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"duplicate key {key.value!r}", problem_mark=key.start_mark
                    )
                seen.add((key.tag, key.value))
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError) as error:  # such as the date 2024-13-01
            kind = node.tag.rpartition(":")[2]
            raise yaml.MarkedYAMLError(
                problem=f"{node.value!r} is not a valid {kind}", problem_mark=node.start_mark
            ) from error


def _construct_int(loader: _Loader, node: yaml.ScalarNode) -> int:
    """PyYAML would read 010 as 8 and 1:30 as 90."""
    is_prefixed = node.value.lstrip("+-").startswith(("0x", "0b"))
    return int(node.value.replace("_", ""), 0 if is_prefixed else 10)


_Loader.add_constructor("tag:yaml.org,2002:int", _construct_int)
# PyYAML would leave 5e-4 as text, which an environment's options cannot tell from a name.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?[0-9][0-9_]*(\.[0-9]*)?[eE][-+]?[0-9]+$"),
    list("-+0123456789"),
)


def parse_yaml(text: str | bytes, source: str) -> object:
    """The value that `text` holds. `source` names the text in error messages."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        reason = ", ".join(part for part in (error.context, error.problem) if part)
        raise UserError(f"{source}{line}: {reason}") from error
    except yaml.reader.ReaderError as error:
        raise UserError(
            f"{source}, position {error.position}: not UTF-8 or UTF-16 text ({error.reason})"
        ) from error
    except RecursionError as error:
        raise UserError(f"{source}: nested too deeply") from error


def read_yaml(path: Path) -> dict[Any, Any]:
    """The mapping in the file at `path`; an empty file holds an empty one."""
    try:
        text = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    value = parse_yaml(text, str(path))
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise UserError(
            f"{path}, line 1: expected 'key: value' lines, not a {type(value).__name__}"
        )
    return value
