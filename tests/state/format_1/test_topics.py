import pytest

from tests.state.format_1.examples import assert_close, assert_equal, expected, unpack
from tests.state.format_1.topics import TOPICS, Worker, read_records


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return unpack("topics", tmp_path_factory.mktemp("topics"))


@pytest.mark.parametrize("name", TOPICS)
def test_a_checkpoint_topic_opens_goes_on_and_opens_again(
    name, examples, broker, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    worker, stored = Worker(TOPICS[name], f"format-1-{name}", broker), expected(examples / name)
    before, after = worker.job.events()
    worker.send(before)
    worker.restore(read_records(examples / name / "records"))
    assert_equal(worker.report(), stored["opened"])

    worker.send(after)
    assert_close(later := worker.run(), stored["later"])
    assert_close(worker.rows(), stored["rows"])

    assert_close(worker.report(), stored["reopened"])
    assert_equal(worker.run(), later)
