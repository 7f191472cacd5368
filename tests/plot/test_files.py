"""The command, and the files that it writes."""

import csv
import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from tests.plot.folders import write_run, write_sacred, write_seeds
from twgq_fast.analysis.curves import plot
from twgq_fast.errors import UserError

NAMES = [
    "=1+1",
    '+cmd|" /C calc"!A0',
    "-2",
    "@SUM(A1)",
    "'=already",
    "a;=b",
    "_hidden",
    r"$\frac{ and $x$",
    "<script>alert(1)</script> &amp;",
    "[a](http://b) ![c](d) `e` *f* __g__ ~~h~~ \\|",
    "größe 速い",
]


@pytest.fixture
def study(tmp_path):
    write_seeds(tmp_path / "runs" / "a", [0.25, 0.5, 0.75], init_from="/somewhere/first")
    write_seeds(tmp_path / "runs" / "b", [0.125, 0.375], label="Mine", map="8m", status=None)
    write_sacred(tmp_path / "runs" / "c", [0, 0.5], timed=True)
    return tmp_path / "runs"


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    root = tmp_path_factory.mktemp("named")
    for number, name in enumerate(NAMES):
        write_run(root / str(number), [0, 0.5], label=name, map="=$A$1 <i>")
    return root


def test_the_command_draws_a_figure_and_prints_the_table_without_torch(study, tmp_path):
    script = "import sys; sys.modules.update(torch=None, wandb=None); import twgq_fast.__main__"

    def twgq(*arguments):
        command = [sys.executable, "-c", script, "plot", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    result = twgq("runs")
    assert (result.returncode, result.stdout) == (0, plot(study).markdown)
    assert re.search(
        r"simulator +\| TWG-Q.* 2,000 \| +3 \| +50.0% \| 25.0% to 75.0%", result.stdout
    )
    assert result.stderr.endswith("Saved plot.png\n")
    assert Image.open(tmp_path / "plot.png").width > 1000
    result = twgq("missing")
    assert (result.returncode, result.stderr) == (2, "Error: missing does not exist\n")


def test_a_file_of_curves_draws_the_same_figure_and_table(study, tmp_path):
    def outputs(source, folder, **options):
        files = [folder / "new" / name for name in ("f.svg", "f.PDF", "t.md", "t.csv")]
        plot(source, out=files[:2], table=files[2:], **options)
        return [file.read_bytes() for file in files]

    curves = tmp_path / "curves.csv"
    direct = outputs(study, tmp_path / "direct", curves=curves)
    assert direct[1].startswith(b"%PDF")
    assert outputs(curves, tmp_path / "again") == direct
    assert plot(curves, x="time").rows == plot(study, x="time").rows
    assert plot([curves, study]).rows == plot(study).rows
    assert "somewhere" not in curves.read_text()


def resave(path, change, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(change(list(csv.reader(path.open(encoding="utf-8")))))
    path.write_text(text.getvalue(), encoding="utf-8-sig")


def european(rows):
    return [[re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]


@pytest.mark.parametrize(
    ("change", "dialect"),
    [
        (european, {"delimiter": ";"}),
        (list, {"delimiter": "\t", "quoting": csv.QUOTE_ALL}),
        (lambda rows: [["Our study"], [], *([*row, "", ""] for row in rows), [""] * 9], {}),
        (lambda rows: [row[::-1] for row in (rows[0], *rows[:0:-1])], {}),
        (lambda rows: [[re.sub("^2000$", "2.00E+03", cell) for cell in row] for row in rows], {}),
    ],
)
def test_curves_as_a_spreadsheet_saves_them(study, tmp_path, change, dialect):
    expected = plot(study, curves=(curves := tmp_path / "curves.csv")).rows
    resave(curves, change, **dialect)
    assert plot(curves).rows == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",2000,", ',"2,000",', "line 4: env_steps is '2,000'"),
        (",2000,", ",2.000,", "line 4: env_steps is '2.000'"),
        (",0.25,", ",25,", "from 0 to 1"),
        (",0.25,", ",25%,", "plain number"),
        ("\n2,", "\n1,", "has another seed"),
        (",settings", ",notes", "column named settings"),
        (",twgq-fast,", ",,", "no row gives its trainer"),
    ],
)
def test_curves_that_could_be_misread_are_refused(study, tmp_path, old, new, message):
    plot(study, curves=(curves := tmp_path / "curves.csv"))
    curves.write_text(curves.read_text().replace(old, new, 1))
    with pytest.raises(UserError, match=message):
        plot(curves)


def test_names_are_text_in_the_csv_files(named, tmp_path):
    files = {"table": tmp_path / "table.csv", "curves": tmp_path / "curves.csv"}
    report = plot(named, **files)
    for file in files.values():
        for delimiter in ",;":
            rows = csv.reader(file.open(encoding="utf-8"), delimiter=delimiter)
            risky = {cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))}
            assert risky <= {"-5"}  # a return
    assert plot(files["curves"]).rows == report.rows
    assert {row.method for row in report.rows} == set(NAMES)


def test_names_are_text_in_the_markdown(named):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(plot(named).markdown)
    rows = ElementTree.fromstring(f"<page>{page}</page>").findall(".//tbody/tr")
    assert not [child for row in rows for cell in row for child in cell]
    assert {(row[0].text, row[2].text) for row in rows} == {("=$A$1 <i>", name) for name in NAMES}


def test_names_are_text_in_the_figure(named, tmp_path):
    write_run(tmp_path / "run", [0, 1], label="two\x01\r\nlines")
    report = plot([named, tmp_path], out=tmp_path / "figure.svg")
    drawn = {
        text.text for text in ElementTree.parse(tmp_path / "figure.svg").iterfind(".//{*}text")
    }
    assert drawn >= {*NAMES, "=$A$1 <i>", "two lines"}
    assert "font" in report.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "curves.csv"}, "also read as a PATH"),
        ({"curves": "link.csv"}, "also read as a PATH"),
        ({"table": "new.csv", "curves": "./new.csv"}, "also given to --table"),
        ({"out": "figure.jpg"}, r"\.png or \.pdf or \.svg"),
        ({"out": "folder.png"}, "is a folder"),
        ({"out": "curves.csv/figure.png"}, "not a folder"),
        ({"x": "tim"}, "did you mean 'time'"),
        ({"smooth": 0}, "--smooth"),
        ({"until": float("nan")}, "--until"),
        ({"metric": "los", "table": "new.csv"}, "with no los"),
        ({"simulated": "folder.png"}, "holds no run folder"),
    ],
)
def test_a_mistake_writes_nothing(study, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    plot(study, curves="curves.csv")
    (tmp_path / "link.csv").symlink_to("curves.csv")
    (tmp_path / "folder.png").mkdir()
    before = sorted(tmp_path.iterdir()), (tmp_path / "curves.csv").read_bytes()
    with pytest.raises(UserError, match=message):
        plot("curves.csv", **options)
    assert (sorted(tmp_path.iterdir()), (tmp_path / "curves.csv").read_bytes()) == before
