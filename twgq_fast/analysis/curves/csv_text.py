"""CSV in which a spreadsheet takes no name for a formula."""

import csv
import io
import re
from collections.abc import Iterable

# Where a formula could begin: many spreadsheets split cells at semicolons. Apostrophes that are
# there already get one more, so that `unmark` gives the name back exactly.
_START, _FORMULA = r"(^|;)", r"""(?=['" ]*[=+\-@])"""


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return re.sub(_START + _FORMULA, r"\1'", value)
    if value is None:
        return ""
    return str(int(value)) if float(value).is_integer() else f"{value:.6g}"


def unmark(cell: str) -> str:
    return re.sub(f"{_START}'{_FORMULA}", r"\1", cell) if "'" in cell else cell


def to_csv(rows: Iterable[Iterable[str | float | None]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()
