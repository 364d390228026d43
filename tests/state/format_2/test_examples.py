import importlib
import io
import json
import pickle
import pkgutil
import shutil
import sys
from pathlib import Path

import pytest

import streamregret
import streamregret_connectors
from streamregret.compiled import packing
from streamregret.runtime.logs.records import LogRecord
from streamregret.state import components, envelope
from streamregret.state.saving import loads
from streamregret_connectors.kafka.store import CHUNK
from tests.state.format_1.examples import assert_within, expected, unpack
from tests.state.format_1.store import MODEL, use_run, use_saved, use_topic
from tests.state.format_1.topics import Worker, read_records
from tests.state.format_2.examples import RUNS, SAVED, TOPICS
from tests.state.format_2.services import SERVICES
from tests.state.format_2.store import KINDS

pytestmark = pytest.mark.filterwarnings("ignore:A label matches no")  # Its prediction expired.

TOLERANCE = 1e-9
"""Processors and versions of Python round differently, and further rounds magnify that."""


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-2")
    for kind in KINDS:
        unpack(kind, folder / kind, format=2)
    return folder


@pytest.fixture
def enter(examples, tmp_path, monkeypatch):
    """Goes into a copy of an example, and gives the results that were stored with it."""

    def enter(kind, name):
        monkeypatch.chdir(shutil.copytree(examples / kind / name, tmp_path / "example"))
        return expected(Path())

    return enter


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_object_opens_and_goes_on(name, enter):
    stored = enter("saved", name)
    assert_within(TOLERANCE, use_saved(SAVED[name], stored["notes"]), stored)


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_directory_opens_and_goes_on(name, enter):
    stored = enter("runs", name)
    assert_within(TOLERANCE, use_run(RUNS[name]), stored)


@pytest.mark.parametrize("name", TOPICS)
def test_a_checkpoint_topic_opens_and_goes_on(name, enter, broker):
    stored = enter("topics", name)
    worker = Worker(TOPICS[name], f"format-2-{name}", broker)
    worker.send(worker.job.events()[0])
    worker.restore(read_records(Path("records")))
    assert_within(TOLERANCE, use_topic(worker), stored)


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_opens_catches_up_with_its_log_and_goes_on(name, enter):
    stored = enter("services", name)
    assert_within(TOLERANCE, SERVICES[name].use(), stored)


def our_components():
    """Without those that tests and doctests define."""
    for package in streamregret, streamregret_connectors:
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                values = vars(importlib.import_module(module.name)).values()
                yield from (v for v in values if isinstance(v, type) and v in components.TAGS)


def test_every_component_is_in_an_example(examples, monkeypatch):
    def noting(function):
        def noted(*arguments):
            made = function(*arguments)
            found.update(made if isinstance(made, list) else [made])
            return made

        return noted

    found = set()
    monkeypatch.setattr(components, "find", noting(components.find))
    monkeypatch.setattr(packing, "classes_in", noting(packing.classes_in))
    for name, scenario in SAVED.items():
        (pickle.loads if scenario.pickled else loads)(
            (examples / "saved" / name / MODEL).read_bytes()
        )
    for data in map(Path.read_bytes, examples.rglob("*.records")):
        for name, start, size in envelope.scan(io.BytesIO(data), len(data)):
            if size > envelope.FRAME + len(name):  # One with no body marks a deletion.
                loads(data[start : start + size])
    for path in examples.glob("topics/*/records"):
        for record in (chunk[CHUNK.size :] for _, _, chunk in read_records(path)):
            if envelope.format_of(record):
                loads(record)
    missing = sorted(components.TAGS[cls].name for cls in {*our_components()} - found)
    assert not missing, f"add examples that hold: {', '.join(missing)}"


def test_every_kind_of_record_is_in_a_service_s_log(examples):
    lines = [line for path in examples.rglob("log/*") for line in path.read_text().splitlines()]
    kinds = {kind.__struct_config__.tag for kind in LogRecord.__subclasses__()}
    assert {json.loads(line)["streamregret"] for line in lines} == kinds


def test_no_example_names_a_folder_of_the_machine_that_made_it(examples):
    folders = {
        b"/tmp/",
        b"/home/",
        b"/Users/",
        bytes(Path(__file__).parents[3]),
        sys.prefix.encode(),
    }
    for path in filter(Path.is_file, examples.rglob("*")):
        assert [folder for folder in folders if folder in path.read_bytes()] == [], path
