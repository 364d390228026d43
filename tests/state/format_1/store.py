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


def store_saved(name):
    scenario, path = SAVED[name], Path("model")
    subject = scenario.make()
    notes = plain(scenario.start(subject))
    if scenario.pickled:
        path.write_bytes(pickle.dumps(subject))
        opened = pickle.loads(path.read_bytes())
    else:
        sr.save(subject, path, key=scenario.key)
        opened = sr.load(path, key=scenario.key)
    results = {"notes": notes, "opened": plain(scenario.view(opened))}
    if can_clone(opened):
        results["clone"] = scenario.play(opened.clone(), range(1, 11))
    results |= {"served": scenario.go_on(opened, notes), "later": scenario.view(opened)}
    # The object that was never stored does the same.
    assert_equal(scenario.go_on(subject, notes), results["served"])
    assert_equal(scenario.view(subject), results["later"])
    return results


def store_run(name):
    run = RUNS[name]
    run.write(grown=False)
    run.run()
    Path("state/0.lock").unlink()
    left = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    results = {"opened": run.report(), "resumed": run.run()}
    _put_back(left)
    run.write(grown=True)
    results |= {"later": run.run(), "outputs": run.outputs(), "reopened": run.report()}
    _put_back(left)
    return results


def _put_back(files):
    for path, data in files.items():
        path.write_bytes(data)


def store_topic(name):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Noida(folder)) as broker:
        worker = Worker(name, broker)
        before, after = worker.job.events()
        size = -(-len(before) // worker.job.checkpoints)
        for start in range(0, len(before), size):
            worker.send(before[start : start + size])
            worker.run()
        write_records(Path("records"), worker.records())
        results, earlier = {"opened": worker.report()}, len(broker.read(worker.output))
        worker.send(after)
        results |= {"later": worker.run(), "reopened": worker.report()}
        rows = broker.read(worker.output)[earlier:]
    return results | {"rows": sorted(rows, key=lambda row: row["stream"])}


def write(kind, names, store):
    files = {}
    for name in names:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path(EXPECTED).write_text(json.dumps(plain(store(name)), separators=(",", ":")))
            files |= {Path(name, p): p.read_bytes() for p in Path().rglob("*") if p.is_file()}
    with tarfile.open(archive(kind), "w:xz", preset=9) as tar:
        for path in sorted(files, key=lambda path: (path.name, path)):  # Like files pack better.
            member = tarfile.TarInfo(path.as_posix())
            member.size = len(files[path])
            tar.addfile(member, io.BytesIO(files[path]))


KINDS = {"saved": (SAVED, store_saved), "runs": (RUNS, store_run), "topics": (TOPICS, store_topic)}

if __name__ == "__main__":
    for kind in sys.argv[1:] or KINDS:
        write(kind, *KINDS[kind])
