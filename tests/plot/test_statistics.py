"""The figures, against arithmetic done by hand and by Python's own statistics."""

import itertools
import statistics

import numpy as np
import pytest

from tests.plot.folders import write_run, write_seeds
from twgq_fast.analysis.curves import plot


def lines(report):
    return [line.get_xydata().tolist() for line in report.figure().axes[0].lines]


def test_the_table_and_the_band_hold_the_quartiles(tmp_path):
    finals = [0.9, 0.1, 0.35, 0.5, 0.2, 0.8]
    report = plot(write_seeds(tmp_path, finals))
    [row] = report.rows
    low, median, high = statistics.quantiles(finals, method="inclusive")
    assert (row.at, row.seeds, row.unfinished) == (2000, 6, 0)
    assert (row.lower_quartile, row.median, row.upper_quartile, row.mean) == pytest.approx(
        (low, median, high, statistics.mean(finals))
    )
    assert np.allclose(lines(report), [[[0, 0], [1000, 50 * median], [2000, 100 * median]]])
    [band] = report.figure().axes[0].collections
    edge = sorted({y for x, y in band.get_paths()[0].vertices if x == 2000})
    assert edge == pytest.approx([100 * low, 100 * high])


def test_the_intervals_are_those_of_all_possible_resamples(tmp_path):
    finals = [0.9, 0.1, 0.35, 0.5, 0.2, 0.8, 0.6]
    [row] = plot(write_seeds(tmp_path, finals)).rows
    everything = np.array(finals)[np.indices([7] * 7, dtype=np.int8).reshape(7, -1)]
    medians, means = np.sort(np.sort(everything, axis=0)[3]), np.sort(everything.mean(axis=0))
    ends = [int(0.025 * 7**7), int(0.975 * 7**7)]
    assert [row.median_low, row.median_high] == list(medians[ends]) == [0.2, 0.8]
    assert [row.mean_low, row.mean_high] == pytest.approx(means[ends], abs=0.008)


def test_the_table_repeats_whatever_the_order_of_the_paths(tmp_path):
    folders = list(write_seeds(tmp_path, [0.91, 0.13, 0.37]).iterdir())
    assert len({tuple(plot(order).rows) for order in itertools.permutations(folders)}) == 1


def test_one_seed_has_no_interval_and_no_band(tmp_path):
    report = plot(write_seeds(tmp_path, [0.5]))
    assert (report.rows[0].median_low, report.rows[0].mean_high) == (None, None)
    assert report.markdown.count("none") == 2
    assert not report.figure().axes[0].collections


def test_seeds_tested_at_different_steps_are_interpolated(tmp_path):
    write_run(tmp_path / "a", [0, 0.2, 0.6], steps=[0, 1000, 2000], seed=0)
    write_run(tmp_path / "b", [0, 0.8], steps=[0, 2010], seed=1)
    report = plot(tmp_path)
    middle, last = (20 + 80 * 1000 / 2010) / 2, (60 + 80 * 2000 / 2010) / 2
    assert np.allclose(lines(report), [[[0, 0], [1000, middle], [2000, last]]])


@pytest.fixture
def uneven(tmp_path):
    for seed, (level, tests) in enumerate([(0.1, 3), (0.3, 5), (0.9, 7)]):
        status = {3: None, 5: "interrupted", 7: "reached_win_rate"}[tests]
        write_run(tmp_path / str(seed), [level] * tests, seed=seed, status=status)
    return tmp_path


def test_a_seed_that_drops_out_breaks_the_line_and_is_announced(uneven):
    report = plot(uneven)
    assert np.allclose(
        lines(report),
        [
            [[0, 30], [1000, 30], [2000, 30]],
            [[2000, 60], [3000, 60], [4000, 60]],
            [[4000, 90], [5000, 90], [6000, 90]],
        ],
    )
    figure = report.figure()
    assert {"n=2", "n=1"} < {text.get_text() for text in figure.axes[0].texts}
    assert "fewer seeds" in figure.legends[0].get_title().get_text().replace("\n", " ")
    [row] = report.rows
    assert (row.at, row.seeds, row.unfinished, row.median) == (2000, 3, 2, 0.3)
    assert "--until" in report.notes[0]


def test_until_takes_the_seeds_that_reach_it_and_never_extrapolates(uneven):
    report = plot(uneven, until=3500)
    [row] = report.rows
    assert (row.at, row.seeds, row.median) == (3500, 2, pytest.approx(0.6))
    assert "2 of 3 (2 unfinished)" in report.markdown
    assert lines(report)[-1][-1][0] == 3500
    assert plot(uneven, until=1e6).rows == plot(uneven).rows


def test_smoothing_averages_each_runs_last_tests(tmp_path):
    write_run(tmp_path / "run", [0.2, 0.4, 0.9, 0.5])
    assert np.allclose(np.array(lines(plot(tmp_path, smooth=3)))[0, :, 1], [20, 30, 50, 60])
    assert plot(tmp_path, smooth=100).rows[0].median == pytest.approx(0.5)


def test_time_is_the_runs_wall_clock(tmp_path):
    write_run(tmp_path / "run", [0, 0.5], steps=[0, 120_000])
    report = plot(tmp_path, x="time")
    assert report.rows[0].at == 1200
    assert lines(report) == [[[0, 0], [20, 50]]]
    assert report.figure().axes[0].get_xlabel() == "Wall-clock time (min)"
