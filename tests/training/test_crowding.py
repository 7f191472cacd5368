from types import SimpleNamespace

import pytest
import torch

from twgq_fast import Config
from twgq_fast.training import crowding, hardware


def test_threads_halve_in_a_crowd_and_return_after_it(monkeypatch):
    clock = {"now": 0.0, "queued": 0.0}
    monkeypatch.setattr(crowding, "time", SimpleNamespace(perf_counter=lambda: clock["now"]))
    monkeypatch.setattr(crowding, "queued_seconds", lambda: clock["queued"])
    with hardware.torch_threads(6):
        count, seen = crowding.ThreadCount(6), []
        spans = [(0.1, 1), (1, 0.1), (1, 0.5), (1, 0.5), (30, 0.5), (5, 0), *[(30, 0.1)] * 4]
        for seconds, queueing in spans:
            clock["now"] += seconds
            clock["queued"] += seconds * queueing
            count.adjust()
            seen.append(torch.get_num_threads())
    assert seen == [6, 6, 3, 1, 1, 1, 2, 4, 6, 6]


def test_the_schedulers_second_figure_is_read_where_there_is_one(tmp_path, monkeypatch):
    monkeypatch.setattr(crowding, "SCHEDULER_TIMES", tmp_path / "schedstat")
    assert crowding.queued_seconds() == 0
    crowding.SCHEDULER_TIMES.write_text("9000000000 1500000000 7\n")
    assert crowding.queued_seconds() == 1.5


@pytest.mark.parametrize(
    ("settings", "adapts"), [({}, True), ({"sync": True}, False), ({"threads": 2}, False)]
)
def test_a_repeatable_run_or_a_given_count_keeps_its_threads(settings, adapts):
    _, machine = hardware.resolve(Config(map="3m", device="cpu", **settings))
    assert machine.yields_threads == adapts
