"""What the files in deploy/ hold."""

import json
import subprocess

import yaml

from streamregret.cli.arguments import parser
from streamregret.cli.commands import job_from
from streamregret.runtime.runner import Runner
from streamregret.runtime.streams import LearnerFactory
from tests.export.prometheus import DEPLOY

MOUNTED = "/etc/streamregret/job.toml"


def load(name):
    return [*yaml.safe_load_all((DEPLOY / name).read_text())]


SERVICES = load("compose.yaml")[0]["services"]
MANIFESTS = {
    (manifest["kind"], manifest["metadata"]["name"]): manifest
    for path in sorted(DEPLOY.glob("kubernetes/*.yaml"))
    for manifest in load(path)
}
SCRAPES = {
    scrape["job_name"]: scrape["dns_sd_configs"]
    for scrape in load("prometheus/prometheus.yml")[0]["scrape_configs"]
}
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/streamregret.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
REPLICA_QUERIES = [query for query in QUERIES if "streamregret_replica_" in query]


def job_of(words, config=DEPLOY / "job.toml"):
    """The job that the real command line makes of these words, checked as a run would check it."""
    job = job_from(vars(parser().parse_args([str(config) if w == MOUNTED else w for w in words])))
    Runner(job), LearnerFactory(job)
    return job


def succeed(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
