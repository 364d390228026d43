import random
import resource
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

import streamregret as sr
from benchmarks.servers import wait_for
from streamregret.runtime.checkpoints import read_status
from streamregret.runtime.errors import JobError
from streamregret.runtime.protocols import open_store
from streamregret.state.saving import dumps
from tests.runtime.feeds import Logs, apart, job, rounds, run, write_lines
from tests.runtime.workers import Worker


def test_a_run_killed_again_and_again_ends_the_same(tmp_path):
    events = [event | {"note": "x" * 1500} for event in apart(rounds(5000, keys=3))]
    settings = {"id": "id", "key": "shop", "join": {"window": 10}, "checkpoint_every": 0}
    source = write_lines(tmp_path / "events.jsonl", events)
    straight = run(source, output=str(tmp_path / "straight.csv"), **settings)

    output, rng = tmp_path / "output.csv", random.Random(0)
    settings |= {"source": source, "output": str(output), "checkpoint": str(tmp_path / "state")}
    whole = (tmp_path / "straight.csv").read_bytes()
    for fraction in 0.05, 0.35, 0.65:
        with Worker(tmp_path, settings):
            size = fraction * len(whole)
            wait_for(lambda size=size: output.exists() and output.stat().st_size > size)
            time.sleep(rng.uniform(0, 0.03))
    with Worker(tmp_path, settings) as last:
        assert last.result() == straight.to_dict()
    assert output.read_bytes() == whole


def test_sigterm_checkpoints_and_exits(tmp_path):
    settings = {"source": "-", "checkpoint": str(tmp_path / "state"), "checkpoint_every": "1h"}
    with Worker(tmp_path, settings, stdin=subprocess.PIPE) as worker:
        worker.stdin.write('{"y": 1, "a": 2, "b": 3}\n' * 7)
        worker.stdin.flush()
        wait_for(lambda: worker.rounds() == 7)
        worker.terminate()
        assert worker.wait(60) == 0
    assert read_status(settings["checkpoint"], job()).streams["default"].report().rounds == 7


@pytest.fixture
def settings(tmp_path):
    """A job that has run to the end of its file."""
    source = write_lines(tmp_path / "events.jsonl", rounds(50))
    settings = {"source": source, "checkpoint": str(tmp_path / "state")}
    run(**settings)
    return settings


def test_a_file_that_has_grown_is_read_on_from_where_it_ended(settings, tmp_path):
    write_lines(tmp_path / "events.jsonl", rounds(120))
    assert run(**settings, limits={"keys": 5}).to_dict() == run(settings["source"]).to_dict()


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize("room", [-1000, 1000])
def test_a_full_disk_leaves_the_last_checkpoint_whole(room, settings, tmp_path):
    before = read_status(settings["checkpoint"], job()).to_dict()
    size = room + (tmp_path / "state/0.0.records").stat().st_size
    write_lines(tmp_path / "events.jsonl", rounds(120))

    def leave_no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    with Worker(tmp_path, settings, preexec_fn=leave_no_room, stderr=subprocess.PIPE) as worker:
        _, errors = worker.communicate(timeout=120)
    assert worker.returncode and "cannot write a checkpoint" in errors and "Traceback" not in errors
    assert read_status(settings["checkpoint"], job()).to_dict() == before
    assert sorted(files(tmp_path / "state")) == ["0.0.records", "0.checkpoint", "0.lock"]
    assert run(**settings).to_dict() == run(settings["source"]).to_dict()


def test_a_full_disk_under_the_output_names_it(tmp_path):
    (tmp_path / "out.csv").symlink_to("/dev/full")
    with pytest.raises(JobError, match=r"out\.csv: No space left"):
        run(Logs(rounds(5)), output=str(tmp_path / "out.csv"))


def test_a_different_file_is_refused_but_a_moved_one_is_not(settings, tmp_path):
    moved = shutil.copy(settings["source"], tmp_path / "moved.jsonl")
    assert run(**settings | {"source": str(moved)}).read == 50
    write_lines(tmp_path / "events.jsonl", rounds(80, seed=1))
    with pytest.raises(JobError, match="is not the input that it was made from"):
        run(**settings)


def test_a_file_that_has_shrunk_is_refused(settings, tmp_path):
    write_lines(tmp_path / "events.jsonl", rounds(20))
    with pytest.raises(JobError, match="is shorter than when it was last read"):
        run(**settings)


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize("name", ["0.checkpoint", "0.0.records"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-9], lambda data: flip(data, len(data) - 2), lambda data: flip(data, 52)],
    ids=["cut short", "a value", "a length"],
)
def test_a_torn_checkpoint_is_neither_used_nor_overwritten(name, damage, settings, tmp_path):
    path = tmp_path / "state" / name
    path.write_bytes(damage(path.read_bytes()))
    before = files(tmp_path / "state")
    for attempt in lambda: run(**settings), lambda: read_status(settings["checkpoint"], job()):
        with pytest.raises(JobError, match="torn or corrupt"):
            attempt()
    assert files(tmp_path / "state") == before


def test_a_missing_log_is_named(settings, tmp_path):
    (tmp_path / "state/0.0.records").unlink()
    with pytest.raises(JobError, match=r"0\.0\.records: No such file"):
        run(**settings)
    assert sorted(files(tmp_path / "state")) == ["0.checkpoint", "0.lock"]


def test_a_log_that_has_lost_its_checkpoint_file_is_not_overwritten(settings, tmp_path):
    (tmp_path / "state/0.checkpoint").unlink()
    before = files(tmp_path / "state")
    with pytest.raises(JobError, match=r"has records, but 0\.checkpoint is missing"):
        run(**settings)
    assert files(tmp_path / "state") == before


def test_a_log_whose_first_commit_never_ended_is_started_again(tmp_path):
    def interrupted():
        yield "task", dumps("half of it", name="task")
        raise KeyboardInterrupt

    source, state = write_lines(tmp_path / "events.jsonl", rounds(20)), str(tmp_path / "state")
    with closing(open_store(state, job()).claim(0, 1)) as slot, pytest.raises(KeyboardInterrupt):
        slot.update(interrupted())
    assert "0.0.records" in files(state)
    assert run(source, checkpoint=state).to_dict() == run(source).to_dict()
    assert sorted(files(state)) == ["0.0.records", "0.checkpoint", "0.lock"]


def test_what_was_appended_after_the_last_commit_is_ignored(settings, tmp_path):
    log = tmp_path / "state/0.0.records"
    log.write_bytes(log.read_bytes() + log.read_bytes()[:-100])
    write_lines(tmp_path / "events.jsonl", rounds(120))
    assert run(**settings).to_dict() == run(settings["source"]).to_dict()
    assert read_status(settings["checkpoint"], job()).read == 120


def test_a_directory_has_one_writer_and_any_number_of_readers(settings):
    slot = open_store(settings["checkpoint"], job()).claim(0, 1)
    with pytest.raises(JobError, match="another run is using the checkpoint"):
        run(**settings)
    assert read_status(settings["checkpoint"], job()).read == 50
    slot.close()


def test_what_is_no_checkpoint_of_a_run_is_named(tmp_path):
    with pytest.raises(JobError, match="there is no checkpoint in"):
        read_status(str(tmp_path), job())
    sr.save({}, tmp_path / "model")
    with pytest.raises(JobError, match="holds neither a run nor a learner"):
        read_status(str(tmp_path / "model"), job())


def test_a_saved_learner_can_be_reported_on(tmp_path):
    tracker = sr.RegretTracker()
    tracker.update(1.0, {"a": 0.5})
    sr.save(tracker, tmp_path / "model")
    assert read_status(str(tmp_path / "model"), job()).streams["default"].report().rounds == 1


def test_state_stays_flat_while_labels_never_come_and_candidates_churn(tmp_path, monkeypatch):
    monkeypatch.setattr("streamregret.runtime.ordering.join.REMEMBERED", 200)
    events = [
        {"id": f"r{t}", f"model-{t // 40}": 1.0, "base": 2.0} | ({"y": t % 3} if t % 2 else {})
        for t in range(24_000)
    ]
    sizes = []
    for count in 8_000, 24_000:
        run(Logs(events[:count]), id="id", limits={"pending": 100}, checkpoint=str(tmp_path))
        (records,) = open_store(str(tmp_path), job()).read_all()
        sizes.append(sum(map(len, records.values())))
        assert sum(map(len, files(tmp_path).values())) < 2.1 * sizes[-1]
    assert sizes[1] < 1.3 * sizes[0]


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.csv", "a,b,y\n1.5,2.5,10.25\n1.5,2.5,1|2.75\n1.5,2.5,11"),
        ("a.jsonl", '{"a": 1.5, "y": 10}\n{"a": 1.5, "|y": 12}\n{"a": 2.5, "y": 11}'),
    ],
)
def test_a_line_that_was_half_written_is_read_again(name, text, tmp_path):
    source, output = tmp_path / name, tmp_path / "out.jsonl"
    for written in text.partition("|")[0], text.replace("|", ""):
        source.write_text(written)
        resumed = run(str(source), checkpoint=str(tmp_path / "state"), output=str(output))
    straight = run(str(source), output=str(tmp_path / "straight.jsonl"))
    assert resumed.read == 3 and resumed.to_dict() == straight.to_dict()
    assert output.read_text() == (tmp_path / "straight.jsonl").read_text()
