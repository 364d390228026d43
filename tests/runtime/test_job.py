import pytest

from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Secret, load_job
from tests.runtime.feeds import Logs, rounds, run


def test_flags_are_laid_over_the_file_table_by_table(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text('source = "a.csv"\nkey = "shop"\n[join]\nwindow = "1h"\ngrace = 5\n')
    job = load_job(path, {"source": "b.csv", "join": {"grace": "1m"}})
    assert (job.source, job.key, job.join.window, job.join.grace) == ("b.csv", "shop", "1h", "1m")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('source = "a"\ntraget = "y"', "unknown field `traget`"),
        ('source = "a"\n[join]\nwait = 3', "unknown field `wait` - at `join`"),
        ('source = "a"\n[limits]\nkeys = 0', "limits.keys"),
        ("source = ", "job.toml: Invalid value"),
        ("", "missing required field `source`"),
    ],
)
def test_a_wrong_file_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(JobError, match=message):
        load_job(tmp_path / "job.toml", {})


def test_secrets_come_from_the_environment_or_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("A_SECRET", "one")
    (tmp_path / "secret").write_text("two\n")
    assert Secret(env="A_SECRET").reveal() == "one"
    assert Secret(file=str(tmp_path / "secret")).reveal() == "two"
    for secret, message in [
        (Secret(env="NO_SUCH_SECRET"), "NO_SUCH_SECRET is not set"),
        (Secret(file=str(tmp_path / "absent")), "cannot read the secret"),
        (Secret(), "exactly one of"),
    ]:
        with pytest.raises(JobError, match=message):
            secret.reveal()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learner": "oracle"}, "no learner is called 'oracle'; there are: .*blend"),
        ({"options": {"speed": 1}}, "speed"),
        ({"loss": "cubed"}, "cubed"),
        ({"join": {"window": "soon"}}, "'soon' is not a span"),
        ({"join": {"window": "-5"}, "id": "id"}, "'-5' is not a span"),
        ({"join": {"default": 0}}, "needs a join window"),
        ({"join": {"window": 5, "default": "maybe"}, "id": "id"}, "default label 'maybe'"),
        ({"output": "x.csv", "weights": "x.csv"}, "x.csv is given for two purposes"),
        ({"output": "ftp://host/x"}, "no sink is installed for 'ftp'"),
        ({"group": "g"}, "a group needs one Kafka source"),
    ],
)
def test_a_job_that_cannot_work_is_refused(settings, message):
    with pytest.raises(JobError, match=message):
        run(Logs(rounds(3)), **settings)
