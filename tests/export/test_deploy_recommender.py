"""The recommender in deploy/. No container is run."""

import contextlib
import shlex
import string
import subprocess
import sys

import pytest

from benchmarks.broker import new_name
from benchmarks.servers import wait_for
from benchmarks.services import COMMAND, Program
from streamregret.cli.serve import TOKEN
from streamregret.runtime.job import duration
from streamregret.serving.shared_log import LAST_CHANCE
from tests.export.deployment import (
    MANIFESTS,
    MOUNTED,
    REPLICA_QUERIES,
    SCRAPES,
    SERVICES,
    job_of,
    succeed,
)
from tests.export.prometheus import DEPLOY, Prometheus

JOB = DEPLOY / "recommender.toml"


def words(service):
    return shlex.split(SERVICES[service]["command"])


def assert_close_the_loop(trainer, replica):
    assert (trainer.source, trainer.checkpoint) == (replica.log, replica.checkpoint)
    assert (trainer.learner, trainer.join) == (replica.learner, replica.join)
    assert trainer.group is None and trainer.join.default == 0


def test_the_compose_services_fit_together():
    jobs = {name: job_of(words(name), JOB) for name in ("trainer", "replica")}
    assert_close_the_loop(**jobs)
    assert f"--topic {jobs['replica'].log.rpartition('/')[2]} " in SERVICES["log-topic"]["command"]
    scraped = {each["names"][0]: f"0.0.0.0:{each['port']}" for each in SCRAPES["recommender"]}
    assert scraped == {name: job.listen for name, job in jobs.items()}
    exposed = (DEPLOY / "Dockerfile").read_text().partition("EXPOSE")[2].split()
    for name, job in jobs.items():
        service, port = SERVICES[name], job.listen.rpartition(":")[2]
        assert f"./{JOB.name}:{MOUNTED}:ro" in service["volumes"] and port in exposed
        assert f":{port}/healthz" in service["healthcheck"]["test"][-1]
    assert words("shop") == [
        jobs["replica"].token.file,
        scraped["replica"].replace("0.0.0.0", "replica"),
    ]
    assert jobs["replica"].token.file == f"{SERVICES['token']['working_dir']}/token"
    assert "deploy" not in SERVICES["trainer"]
    assert duration(SERVICES["replica"]["stop_grace_period"]) > LAST_CHANCE


def test_the_manifests_have_one_trainer_and_a_secret_token(tmp_path):
    (config := tmp_path / "job.toml").write_text(
        MANIFESTS["ConfigMap", "recommender"]["data"]["job.toml"]
    )
    trainers = MANIFESTS["StatefulSet", "recommender-trainer"]["spec"]
    replicas = MANIFESTS["Deployment", "recommender"]["spec"]
    assert trainers["replicas"] == 1 < replicas["replicas"]
    jobs, containers = {}, {}
    for spec, services in [
        (trainers, [trainers["serviceName"]]),
        (replicas, ["recommender", "recommender-replicas"]),
    ]:
        pod, labels = spec["template"]["spec"], spec["template"]["metadata"]["labels"]
        assert all(MANIFESTS["Service", name]["spec"]["selector"] == labels for name in services)
        (container,) = pod["containers"]
        containers[name := container["name"]] = container
        job = jobs[name] = job_of(container["args"], config)
        assert job.listen == f"0.0.0.0:{container['ports'][0]['containerPort']}"
        longest = LAST_CHANCE if spec is replicas else duration(job.commit_timeout)
        assert pod["terminationGracePeriodSeconds"] > longest
    assert_close_the_loop(**jobs)
    (token,) = (each for each in containers["replica"]["env"] if each["name"] == TOKEN)
    assert token["valueFrom"]["secretKeyRef"].keys() == {"name", "key"}


@pytest.fixture
def system(broker, tmp_path):
    """Compose's commands as processes, with two replicas, a short wait and frequent snapshots."""
    job = JOB.read_text().replace("kafka://kafka:9092/decisions", broker.url(broker.topic(4)))
    job = job.replace("kafka://kafka:9092/recommender-state", broker.url(new_name()))
    (config := tmp_path / "job.toml").write_text(job)
    make_token = SERVICES["token"]["command"][0].replace("python", shlex.quote(sys.executable))
    succeed(*SERVICES["token"]["entrypoint"], make_token, cwd=tmp_path)
    here = {MOUNTED: config, words("shop")[0]: tmp_path / "token"}

    def command(service):
        return [here.get(word, word) for word in words(service) if not word.startswith("0.0.0.0")]

    def start(service):
        given = [word for word in command(service) if word != "--listen"]
        return stack.enter_context(Program(*COMMAND, *given, "--wait=3"))

    with contextlib.ExitStack() as stack:
        *replicas, trainer = programs = [*map(start, ["replica", "replica", "trainer"])]
        addresses = [f"127.0.0.1:{each.port}" for each in programs]
        script = DEPLOY / SERVICES["shop"]["entrypoint"][1].rpartition("/")[2]
        shop = subprocess.Popen([sys.executable, script, command("shop")[0], *addresses[:-1]])
        stack.callback(shop.wait)
        stack.callback(shop.kill)
        yield trainer, replicas, stack.enter_context(Prometheus(tmp_path, recommender=addresses))


def test_the_shop_is_served_and_learnt_from_until_the_last_replica_goes(system):
    trainer, replicas, prometheus = system

    def has_data(query):
        return prometheus.query(string.Template(query).substitute(job="recommender"))

    def raised():
        """Pending alerts too, since those that fire take minutes to."""
        return {alert["alertname"] for alert, _ in prometheus.query("ALERTS")}

    assert replicas[0].post("/decide", arms=["hat"])[0] == 401
    wait_for(lambda: trainer.metric("counted", what="rewarded"), 300)
    for replica in replicas:
        wait_for(lambda each=replica: each.metric("replica_snapshot_version"))
        wait_for(lambda each=replica: each.metric("replica_requests_total", kind="reward"))
    assert len(REPLICA_QUERIES) == 6
    wait_for(lambda: all(map(has_data, REPLICA_QUERIES)))
    assert len(wait_for(lambda: prometheus.query("streamregret_rounds_total"))) == 1
    wait_for(lambda: not raised())

    replicas[0].kill()
    taken = replicas[1].metric("replica_requests_total")
    wait_for(lambda: raised() == {"StreamregretReplicaDown"})
    wait_for(lambda: replicas[1].metric("replica_requests_total") > taken + 10)
    replicas[1].kill()
    wait_for(lambda: raised() == {"StreamregretReplicaDown", "StreamregretNoReplica"})
    assert not trainer.metric("events_rejected_total")
