"""The project's one YAML reader, whose errors name the file and the line, and its writer."""

import re
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from twgq_fast.errors import UserError

MAX_ALIASED = 100_000  # characters that a text's aliases may stand for, in all


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last, and alias bombs."""

    _aliased = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        alias = self.peek_event() if self.check_event(yaml.AliasEvent) else None
        node = super().compose_node(parent, index)
        pending: list[Any] = [node] if alias else []
        while pending:
            part = pending.pop()
            self._aliased += 1 + len(part.value)
            # A collection has no end while it is being read, so an alias of it lies inside it.
            if part.end_mark is None or self._aliased > MAX_ALIASED:
                raise yaml.MarkedYAMLError(
                    problem=f"aliases stand for more than {MAX_ALIASED:,} characters",
                    problem_mark=alias and alias.start_mark,
                )
            if isinstance(part, yaml.SequenceNode):
                pending += part.value
            elif isinstance(part, yaml.MappingNode):
                pending += chain.from_iterable(part.value)
        return node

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


class _Dumper(yaml.SafeDumper):
    """Writes as people do: text of several lines as a block, and a list of values on one line."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    def represent_sequence(self, tag: str, sequence: Any, flow_style: Any = None) -> Any:
        return super().represent_sequence(
            tag, sequence, not any(isinstance(item, dict | list) for item in sequence)
        )


_Loader.add_constructor("tag:yaml.org,2002:int", _construct_int)
# PyYAML would leave 5e-4 as text, which an environment's options cannot tell from a name.
yaml.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?[0-9][0-9_]*(\.[0-9]*)?[eE][-+]?[0-9]+$"),
    list("-+0123456789"),
    _Loader,
    _Dumper,
)


def dump_yaml(value: object) -> str:
    """Text that `parse_yaml` reads as `value`, which holds JSON values."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def parse_yaml(text: str | bytes, source: str) -> object:
    """The value that `text` holds. `source` names the text in error messages."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        reason = ", ".join(part for part in (error.context, error.problem) if part)
        if r"character '\t'" in reason:
            reason = "YAML allows no tab here; use spaces"
        raise UserError(f"{source}{line}: {reason}") from error
    except yaml.reader.ReaderError as error:
        raise UserError(
            f"{source}, position {error.position}: not UTF-8 or UTF-16 text ({error.reason})"
        ) from error
    except RecursionError as error:
        raise UserError(f"{source}: nested too deeply") from error


def read_yaml(path: Path, max_bytes: int | None = None) -> dict[Any, Any]:
    """The mapping in the file at `path`; an empty file holds an empty one."""
    try:
        with path.open("rb") as file:
            text = file.read(max_bytes and max_bytes + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    if max_bytes and len(text) > max_bytes:
        raise UserError(f"{path} is larger than the limit of {max_bytes // 1024} KiB")
    value = parse_yaml(text, str(path))
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise UserError(
            f"{path}, line 1: expected 'key: value' lines, not a {type(value).__name__}"
        )
    return value
