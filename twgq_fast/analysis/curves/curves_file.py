"""The CSV file that stands in for run folders: a row for each test of each run."""

import csv
import io
import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from twgq_fast.analysis.curves.csv_text import to_csv, unmark
from twgq_fast.analysis.curves.run import (
    SECONDS,
    STEPS,
    WINS,
    Run,
    one_line,
    read_text,
    to_columns,
)
from twgq_fast.analysis.curves.settings import flatten
from twgq_fast.errors import UserError

_EVERY_ROW = ("run", "map", "env", "algo", "seed")
_FIRST_ROW = ("label", "trainer", "status", "settings")  # given once, which keeps the file small
_OPTIONAL = ("seed", "label")
_FINISHED, _UNFINISHED = "finished", "unfinished"


def dump(runs: Sequence[Run]) -> bytes:
    figures = list(dict.fromkeys((STEPS, SECONDS, *(name for run in runs for name in run.columns))))
    rows: list[Sequence[str | float | None]] = [(*_EVERY_ROW, *figures, *_FIRST_ROW)]
    for number, run in enumerate(runs, 1):
        status = _FINISHED if run.is_finished else _UNFINISHED
        settings = json.dumps(run.settings, ensure_ascii=False, separators=(",", ":"))
        once = (run.label, run.trainer, status, settings)
        for index in range(len(run.columns[STEPS])):
            values = (run.columns[n][index] if n in run.columns else math.nan for n in figures)
            known = (value if math.isfinite(value) else None for value in values)
            rows.append((number, run.map, run.env, run.algo, run.seed, *known, *once))
            once = ("", "", "", "")
    return to_csv(rows)


def read(path: Path, metrics: Collection[str]) -> list[Run]:
    facts: dict[str, dict[str, str]] = defaultdict(dict)
    rows: dict[str, list[dict[str, float]]] = defaultdict(list)
    figures = [STEPS, SECONDS, *metrics]
    for where, cells, delimiter in _records(path):
        if not (run := cells["run"]) or not cells[STEPS]:
            raise UserError(f"{where}: run or {STEPS} is empty")
        for key in (*_EVERY_ROW, *_FIRST_ROW):
            if cells[key] and facts[run].setdefault(key, cells[key]) != cells[key]:
                raise UserError(
                    f"{where}: run {run} has another {key} than before; give each run its own "
                    "number, or keep them in separate files"
                )
        given = (name for name in figures if cells.get(name))
        rows[run].append({name: _number(cells[name], name, delimiter, where) for name in given})
    return [_run(f"{path}, run {run}", facts[run], rows[run], metrics) for run in rows]


def _records(path: Path) -> Iterator[tuple[str, dict[str, str], str]]:
    """Each row's place, cells and delimiter. Spreadsheets change that, and add titles and gaps."""
    text = read_text(path)
    found = re.search(rf'([,;\t])[" ]*{STEPS}|{STEPS}[" ]*([,;\t])', text, re.IGNORECASE)
    delimiter = found[1] or found[2] if found else ","
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
    try:
        stripped = ([cell.strip() for cell in row] for row in reader)
        lowered = ([cell.lower() for cell in row] for row in stripped)
        header = next((row for row in lowered if STEPS in row), [])
        for name in (STEPS, *_EVERY_ROW, *_FIRST_ROW):
            if header.count(name) != 1:
                raise UserError(
                    f"{path} is not a file that --curves wrote: it needs one column named {name}"
                )
        for row in filter(any, stripped):
            where = f"{path}, line {reader.line_num}"
            if any(row[len(header) :]):
                raise UserError(f"{where}: more cells than the header has")
            cells = dict.fromkeys(header, "") | dict(zip(header, row, strict=False))
            yield where, cells, delimiter
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}") from None


def _number(cell: str, name: str, delimiter: str, where: str) -> float:
    # Where commas do not part the cells, they may be decimal marks.
    text = cell if delimiter == "," else cell.replace(",", ".")
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    is_grouped = name == STEPS and re.fullmatch(r"\d{1,3}\.\d{3}", text)
    if is_grouped or not math.isfinite(value):
        raise UserError(
            f"{where}: {name} is {cell!r}; expected a plain number without separators or units"
        )
    if name == WINS and not 0 <= value <= 1:
        raise UserError(f"{where}: {name} is {cell}; expected a share from 0 to 1")
    return value


def _run(
    source: str, cells: dict[str, str], rows: list[dict[str, float]], metrics: Collection[str]
) -> Run:
    facts = dict.fromkeys(_OPTIONAL, "") | {key: unmark(cell) for key, cell in cells.items()}
    for key in (*_EVERY_ROW, *_FIRST_ROW):
        if key not in facts:
            raise UserError(f"{source}: no row gives its {key}")
    try:
        settings = json.loads(facts["settings"])
    except (ValueError, RecursionError):
        settings = None
    if not isinstance(settings, dict):
        raise UserError(f"{source}: its settings are not a JSON object")
    return Run(
        source=source,
        **{key: one_line(facts[key]) for key in ("trainer", "env", "map", "algo", *_OPTIONAL)},
        is_finished=facts["status"].lower() == _FINISHED,
        settings=flatten(settings),
        columns=to_columns(rows, metrics, source),
    )
