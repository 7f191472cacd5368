import os
import shutil

import pytest

from twgq_fast.sweeps import mirror


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def add_state(run, number, **files):
    state = run / "checkpoints" / f"state-{number:05}"
    state.mkdir(parents=True)
    for name, data in files.items():
        if isinstance(data, bytes):
            (state / name).write_bytes(data)
        else:
            os.link(data, state / name)
    return state


@pytest.fixture
def pair(tmp_path, monkeypatch):
    """A run's folder, its copy, and a function that updates that and returns the bytes sent."""
    monkeypatch.setattr(mirror, "BATCH_BYTES", 1)
    run, copy = tmp_path / "run", tmp_path / "copy"
    run.mkdir()
    sender = mirror.Sender(run)

    def update(between=lambda: None, **options):
        sent = 0
        for batch in sender.batches(**options):
            mirror.apply(copy, batch)
            sent += sum(len(change.data) for change in batch)
            between()
        return sent

    return run, copy, update


def test_only_what_is_new_in_a_log_travels(pair):
    run, copy, update = pair
    for text, sent in (("one\n", 4), ("one\ntwo\n", 4), ("one\nthree\n", 10), ("o", 1)):
        (run / "metrics.jsonl").write_text(text)
        assert (update(), update()) == (sent, 0)
        assert contents(copy) == contents(run)
    (run / "metrics.jsonl").unlink()
    update()
    assert contents(copy) == {}


def test_linked_replay_travels_once_and_stays_linked(pair):
    run, copy, update = pair
    state = add_state(run, 1, a=b"x" * 1000)
    update()
    for number, old, new in (2, "a", "b"), (3, "b", "c"):
        state = add_state(run, number, **{new: state / old})
        (state / "weights").write_bytes(b"12")
        assert update() == 2
    shutil.rmtree(run / "checkpoints" / "state-00001")
    assert contents(copy) == contents(run)
    assert (copy / "checkpoints/state-00003/c").samefile(copy / "checkpoints/state-00002/b")


def test_a_state_arrives_whole_after_its_rows_even_if_the_run_drops_it(pair):
    run, copy, update = pair
    (run / "metrics.jsonl").write_text("row\n")
    (run / "summary.json").write_text("{}")
    state = add_state(run, 1, a=b"1", b=b"2", c=b"3")
    whole, seen = contents(state), []

    def look():
        shutil.rmtree(state, ignore_errors=True)
        seen.append(contents(copy / "checkpoints" / state.name))
        assert (copy / "metrics.jsonl").exists()

    update(look, is_running=True)
    assert seen == [{}] * 4 + [whole]
    assert not (copy / "summary.json").exists()
    update()
    assert (copy / "summary.json").exists()


def test_what_a_broken_transfer_left_is_not_taken_into_the_next_state(pair):
    run, copy, update = pair
    add_state(run, 1, a=b"1", b=b"2")
    mirror.apply(copy, next(mirror.Sender(run).batches()))
    shutil.rmtree(run / "checkpoints")
    add_state(run, 1, c=b"3")
    update()
    assert contents(copy) == contents(run)


def test_a_users_copy_of_a_state_is_not_dropped_as_an_old_one(pair):
    run, copy, update = pair
    (kept := copy / "checkpoints" / "state-00001.bak").mkdir(parents=True)
    for number in 1, 2, 3:
        add_state(run, number, a=b"1")
        update()
    names = {path.name for path in kept.parent.iterdir()}
    assert names == {kept.name, "state-00002", "state-00003"}
