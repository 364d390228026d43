"""What `run`, `produce` and `report` do with their flags."""

from pathlib import Path
from typing import Any

from streamregret.cli.terminal import say
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, load_job

Flags = dict[str, Any]


def job_from(flags: Flags) -> Job:
    """The job file, if there is one, under the flags.

    >>> job = job_from({"source": "-", "join.window": "1h", "set": [("limits.keys", 7)]})
    >>> job.join.window, job.limits.keys
    ('1h', 7)
    """
    flags = dict(flags)
    flags.pop("command", None)
    config, settings = flags.pop("config", None), flags.pop("set", [])
    settings = [*settings, *((f"challengers.{n}", each) for n, each in flags.pop("challenger", []))]
    if "source" not in flags and not config:
        raise JobError("name a source to read: a file, - for standard input, or kafka://...")
    overrides: dict[str, Any] = {}
    for path, value in [*flags.items(), *settings]:
        table, _, name = path.partition(".")
        before = overrides.get(table)
        overrides[table] = (
            {**(before if isinstance(before, dict) else {}), name: value} if name else value
        )
    return load_job(Path(config) if config else None, overrides)


def run(flags: Flags) -> int:
    job = job_from(flags)
    from streamregret.cli.session import execute

    return execute(job)


def produce(flags: Flags) -> int:
    from streamregret.runtime.output.produce import produce

    job = job_from(flags)
    say(f"Sent {produce(job):,} records to {job.output}.")
    return 0


def report(flags: Flags) -> int:
    from streamregret.cli.summary import show
    from streamregret.runtime.checkpoints import read_status

    job = job_from({"source": "-", **flags})
    show(read_status(flags["checkpoint"], job), job)
    return 0
