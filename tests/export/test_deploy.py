"""The files in deploy/. No container is run, and neither is Grafana."""

import contextlib
import json
import re
import shlex
import string
import sys
import tomllib

import msgspec
import pytest

from benchmarks.broker import new_name
from benchmarks.servers import wait_for
from streamregret.cli.arguments import parser
from streamregret.cli.commands import job_from
from streamregret.export.families import FAMILIES, PREFIX
from streamregret.runtime.job import duration
from tests.export.deployment import (
    DASHBOARD,
    MANIFESTS,
    QUERIES,
    REPLICA_QUERIES,
    SCRAPES,
    SERVICES,
    job_of,
    load,
    succeed,
)
from tests.export.followers import Following
from tests.export.prometheus import DEPLOY, Prometheus
from tests.programs import require
from tests.runtime.workers import Worker

FORECASTS, LABELLED = 15_000, 14_760


def assert_follows(words, job):
    flags = vars(parser().parse_args(words))
    assert flags["command"].endswith(":report")
    assert (flags["checkpoint"], flags["listen"]) == (job.checkpoint, job.listen)


def test_promtool_passes_the_configuration_and_the_rules():
    succeed(require("promtool"), "check", "config", DEPLOY / "prometheus/prometheus.yml")
    succeed("promtool", "test", "rules", DEPLOY / "prometheus/tests.yml")


def test_each_alert_has_a_firing_case_a_quiet_case_and_a_runbook():
    tests = load("prometheus/tests.yml")[0]["tests"]
    cases = [case for test in tests for case in test.get("alert_rule_test", ())]
    manual = (DEPLOY.parent / "docs/dashboards.md").read_text(encoding="utf-8")
    for rule in load("prometheus/alerts.yml")[0]["groups"][0]["rules"]:
        name = rule["alert"]
        assert {"exp_alerts" in c for c in cases if c["alertname"] == name} == {True, False}
        assert rule["annotations"]["runbook_url"] == f"docs/dashboards.md#{name.lower()}"
        assert f"\n### {name}\n" in manual


def test_the_compose_file_is_valid_and_its_commands_parse():
    schema = "--builtin-schema", "vendor.compose-spec"
    succeed(sys.executable, "-m", "check_jsonschema", *schema, DEPLOY / "compose.yaml")
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        for source, *_ in (volume.split(":") for volume in service.get("volumes", ())):
            assert (DEPLOY / source).exists() or source in load("compose.yaml")[0]["volumes"]

    producer = job_from(vars(parser().parse_args(piped(SERVICES["producer"]["command"][0]))))
    for (target,) in SCRAPES["monitor"], SCRAPES["blend"]:
        service, follower = map(SERVICES.get, target["names"])
        job = job_of(shlex.split(service["command"]))
        assert_follows(shlex.split(follower["command"]), job)
        assert (job.source, job.key) == (producer.output, producer.key)
        assert job.listen == f"0.0.0.0:{target['port']}"
        assert duration(service["stop_grace_period"]) > duration(job.commit_timeout)


def piped(line):
    return shlex.split(line.rpartition("streamregret ")[2])


def test_the_manifests_are_valid_and_their_job_parses(tmp_path):
    import kubernetes_validate

    for manifest in MANIFESTS.values():
        kubernetes_validate.validate(manifest, "1.30", strict=True)
    for name in "streamregret", "streamregret-follower":
        labels = MANIFESTS["Deployment", name]["spec"]["template"]["metadata"]["labels"]
        assert MANIFESTS["Service", name]["spec"]["selector"] == labels
    pod = MANIFESTS["Deployment", "streamregret"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    written = MANIFESTS["ConfigMap", "streamregret"]["data"]["job.toml"]
    with_password = re.sub(r"# (\[kafka]|\w+ = )", r"\1", written)
    assert tomllib.loads(with_password)["kafka"]["sasl_plain_password"] == {
        "env": container["env"][0]["name"]
    }
    (config := tmp_path / "job.toml").write_text(written)
    job = job_of(container["args"], config)
    assert job.listen == f"0.0.0.0:{container['ports'][0]['containerPort']}"
    assert pod["terminationGracePeriodSeconds"] > duration(job.commit_timeout)
    pod = MANIFESTS["Deployment", "streamregret-follower"]["spec"]["template"]["spec"]
    assert_follows(pod["containers"][0]["args"], job)
    assert pod["containers"][0]["env"] == container["env"]


def test_the_rules_and_panels_name_only_metrics_that_exist():
    files = "prometheus/rules.yml", "prometheus/alerts.yml", "prometheus/tests.yml"
    text = json.dumps([DASHBOARD, *map(load, files)])
    assert set(re.findall(rf"(?<![:\w]){PREFIX}(\w+)", text)) - set(FAMILIES) == set()


def test_only_a_headline_of_ok_is_green():
    for panel in (panel for panel in DASHBOARD["panels"] if panel["type"].startswith("stat")):
        config = panel["fieldConfig"]
        # Left to itself, Grafana colours these green.
        assert config["defaults"]["color"]["mode"] == "fixed"
        assert "green" not in json.dumps(config["defaults"])
        for override in (each for each in config["overrides"] if "green" in json.dumps(each)):
            assert override["matcher"] == {"id": "byName", "options": "ok"}
            assert all("headline_" in target["expr"] for target in panel["targets"])


def test_the_image_copies_what_exists_and_warms_up_with_real_commands():
    recipe = (DEPLOY / "Dockerfile").read_text()
    allowed = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    for name in " ".join(re.findall(r"^COPY (.+) \S+$", recipe, re.M)).split():
        assert (DEPLOY.parent / name).exists() and f"!{name}" in allowed
    assert recipe.index("USER 10001") < recipe.index("RUN sh")
    lines = [line for line in (DEPLOY / "warm.sh").read_text().splitlines() if "regret " in line]
    assert len([parser().parse_args(piped(line)) for line in lines]) == 6


@pytest.fixture
def system(broker, tmp_path, monkeypatch):
    """What the Compose file brings up, as processes: its jobs, its events and its rules.

    The jobs also keep intervals and a river metric, for their panels. A metric is pickled, so they
    need a key.
    """
    monkeypatch.setenv("SIGNING_KEY", "for-tests")
    topic = broker.topic(4)
    printed = succeed(sys.executable, DEPLOY / "simulate.py", FORECASTS)
    broker.send(topic, map(json.loads, printed.splitlines()), key="shop")
    broker.send(topic, [b"not json"], partition=0)

    with contextlib.ExitStack() as stack:
        workers, addresses = {}, {}
        for name in "monitor", "blend":
            job = job_of(shlex.split(SERVICES[name]["command"]))
            settings = {k: v for k, v in msgspec.to_builtins(job).items() if v and k != "join"}
            del settings["limits"]
            settings |= {"source": broker.url(topic), "checkpoint": broker.url(new_name())}
            # The test broker can hold a join for a whole session timeout.
            kafka = {"heartbeat_interval_ms": 500, "session_timeout_ms": 10_000}
            settings |= {"group": new_name(), "kafka": kafka}
            settings |= {"interval": 0.9, "metrics": ["MAE"], "signing_key": {"env": "SIGNING_KEY"}}
            (folder := tmp_path / name).mkdir()
            replicas = SERVICES[name].get("deploy", {}).get("replicas", 1)
            workers[name] = [stack.enter_context(Worker(folder, settings)) for _ in range(replicas)]
            config = "--config", folder / "job.toml"
            follower = stack.enter_context(Following(settings["checkpoint"], *config))
            addresses[name] = [each.address for each in (*workers[name], follower)]
        yield workers, stack.enter_context(Prometheus(tmp_path, **addresses))


def test_every_panel_gets_data_and_totals_survive_a_rebalance(system):
    workers, prometheus = system

    def rounds(job):
        return prometheus.values(f'sum(instance_stream:streamregret_rounds:owner{{job="{job}"}})')

    wait_for(lambda: all(worker.rounds() for group in workers.values() for worker in group), 300)
    wait_for(lambda: rounds("monitor") == rounds("blend") == [LABELLED], 120)
    totals = "streamregret_total_rounds_total"
    wait_for(lambda: prometheus.values(totals) == [LABELLED, LABELLED], 120)

    def has_data(expression):
        choices = [{"job": job, "stream": "oslo", "window": "1000"} for job in workers]
        return any(prometheus.query(string.Template(expression).substitute(c)) for c in choices)

    queries = [query for query in QUERIES if query not in REPLICA_QUERIES]
    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        queries.append(f"group by ({label}) ({series}) unless on ({label}) vector(1)")
    with contextlib.suppress(AssertionError):
        wait_for(lambda: all(map(has_data, queries)))
    assert len(queries) > 25 and [query for query in queries if not has_data(query)] == []

    def firing():
        alerts = prometheus.query('ALERTS{alertstate="firing"}')
        return {(a["alertname"], a["job"], a.get("stream"), a.get("candidate")) for a, _ in alerts}

    wait_for(lambda: len(firing()) > 1)
    assert firing() == {
        ("StreamregretLosing", "monitor", "oslo", "retrained"),
        ("StreamregretTotalLosing", "monitor", None, "retrained"),
    }

    leaving, staying = workers["blend"]
    leaving.terminate()
    leaving.result()
    alone = f'sum(instance_stream:streamregret_rounds:owner{{instance="{staying.address}"}})'
    wait_for(lambda: prometheus.values(alone) == [LABELLED], 120)
    for series, total in [
        ("instance_stream:streamregret_rounds:owner", LABELLED),
        ("stream:streamregret_rounds:max", LABELLED),
        ("shard:streamregret_events_read:max", FORECASTS + LABELLED + 1),
        ("shard:streamregret_events_rejected:max", 1),
    ]:
        greatest = f'max_over_time(sum({series}{{job="blend"}})[10m:1s])'
        assert prometheus.values(greatest) == [total]
