"""The names of a sweep's folders. Each depends on its own run alone, so a sweep can grow."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# Without a leading dot or dash, and without an ending that would pass for one of a run's files.
_PLAIN = re.compile(r"\w[\w.=,+-]{0,119}(?<!\.)(?<!\.yaml)(?<!\.json)(?<!\.jsonl)", re.ASCII)


def _hashed(readable: str, text: str) -> str:
    """What is safe of `readable`, made unique by a hash of `text`."""
    slug = re.sub(r"[^\w.=,+-]+", "_", readable)[:48].strip("_.-")  # a name has at most 255 bytes
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{slug}-{digest}" if slug else digest


def safe_name(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else _hashed(text, text)


def file_name(typed: str) -> str:
    """For a map in a file, which may share its stem with another file or a built-in map."""
    return _hashed(Path(typed).stem, os.path.normpath(typed))


def point_name(point: Mapping[str, Any]) -> str:
    """For a point of the grid, such as `gamma=0.9,td_lambda=0.6`."""
    return safe_name(",".join(f"{key}={_text(point[key])}" for key in sorted(point)))


def _text(value: Any) -> str:
    if isinstance(value, list) and value and all(isinstance(item, int) for item in value):
        return "+".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
