"""Write the examples of format 1, each with the results that the released code gives for it.

Run this only with commit 56cd0c5, which is release 0.1.0. Copy this package into a checkout of that
commit, and there run:

    PYTHONPATH=.:connectors python -m tests.state.format_1.store [saved] [runs] [topics]
"""

import contextlib
import io
import json
import pickle
import sys
import tarfile
import tempfile
from pathlib import Path

import streamregret as sr
from benchmarks.broker import Noida
from tests.state.format_1.examples import EXPECTED, archive, assert_equal, plain
from tests.state.format_1.runs import RUNS
from tests.state.format_1.saved import SAVED, can_clone
from tests.state.format_1.topics import TOPICS, Worker, write_records

MODEL = Path("model")


def store_saved(scenario):
    subject = scenario.make()
    notes = plain(scenario.start(subject))
    if scenario.pickled:
        MODEL.write_bytes(pickle.dumps(subject))
    else:
        sr.save(subject, MODEL, key=scenario.key)
    results = use_saved(scenario, notes)
    # The object that was never stored does the same.
    assert_equal(scenario.go_on(subject, notes), results["served"])
    assert_equal(scenario.view(subject), results["later"])
    return results


def use_saved(scenario, notes):
    """What the object in the working directory shows when it is opened, and after going on."""
    if scenario.pickled:
        opened = pickle.loads(MODEL.read_bytes())
    else:
        opened = sr.load(MODEL, key=scenario.key, trusted=scenario.trusted)
    results = {"notes": notes, "opened": plain(scenario.view(opened))}
    if can_clone(opened):
        results["clone"] = scenario.play(opened.clone(), range(1, 11))
    return results | {"served": scenario.go_on(opened, notes), "later": scenario.view(opened)}


def store_run(run):
    run.write(grown=False)
    run.run()
    Path("state/0.lock").unlink()
    return use_run(run)


def use_run(run):
    """What the checkpoint in the working directory gives with no new input, and with more."""
    with files_put_back():
        results = {"opened": run.report(), "resumed": run.run()}
    with files_put_back():
        run.write(grown=True)
        return results | {"later": run.run(), "outputs": run.outputs(), "reopened": run.report()}


def _files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@contextlib.contextmanager
def files_put_back():
    left = _files()
    yield
    for path in _files().keys() - left.keys():
        path.unlink()
    for path, data in left.items():
        path.write_bytes(data)


def store_topic(job, group):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Noida(folder)) as broker:
        worker = Worker(job, group, broker)
        before, _ = worker.job.events()
        size = -(-len(before) // worker.job.checkpoints)
        for start in range(0, len(before), size):
            worker.send(before[start : start + size])
            worker.run()
        write_records(Path("records"), worker.records())
        return use_topic(worker)


def use_topic(worker):
    results, earlier = {"opened": worker.report()}, len(worker.broker.read(worker.output))
    worker.send(worker.job.events()[1])
    results |= {"later": worker.run(), "reopened": worker.report()}
    rows = worker.broker.read(worker.output)[earlier:]
    return results | {"rows": sorted(rows, key=lambda row: row["stream"])}


def write(target, names, store):
    """Make an archive. `store` leaves an example in the working directory and gives results."""
    files = {}
    for name in names:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path(EXPECTED).write_text(json.dumps(plain(store(name)), separators=(",", ":")))
            files |= {name / path: data for path, data in _files().items()}
    with tarfile.open(target, "w:xz", preset=9) as tar:
        for path in sorted(files, key=lambda path: (path.name, path)):  # Like files pack better.
            member = tarfile.TarInfo(path.as_posix())
            member.size = len(files[path])
            tar.addfile(member, io.BytesIO(files[path]))


KINDS = {
    "saved": (SAVED, lambda name: store_saved(SAVED[name])),
    "runs": (RUNS, lambda name: store_run(RUNS[name])),
    "topics": (TOPICS, lambda name: store_topic(TOPICS[name], f"format-1-{name}")),
}

if __name__ == "__main__":
    for kind in sys.argv[1:] or KINDS:
        write(archive(kind), *KINDS[kind])
