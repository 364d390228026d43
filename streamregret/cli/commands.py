"""What `run`, `produce` and `report` do with their flags."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamregret.cli.terminal import say, say_where
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, load_job

if TYPE_CHECKING:
    from streamregret.runtime.status import Status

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
    from streamregret.jobs.session import Session

    return execute(Session(job, None))


def produce(flags: Flags) -> int:
    from streamregret.runtime.output.produce import produce

    job = job_from(flags)
    say(f"Sent {produce(job):,} records to {job.output}.")
    return 0


def report(flags: Flags) -> int:
    from streamregret.cli.summary import show
    from streamregret.jobs.reading import ReportingReader

    job = job_from({"source": "-", **flags})
    # Only the flag: a job file's `listen` is where its workers serve.
    url, address = flags["checkpoint"], flags.get("listen")
    if status := _follow(url, address, job) if address else ReportingReader(url, job).status():
        show(status, job)
    return 0


def _follow(url: str, address: str, job: Job) -> "Status | None":
    """Serve until a signal comes, and give the last good reading."""
    from streamregret.export.server import serve
    from streamregret.jobs.following import Follower
    from streamregret.jobs.page import check_page
    from streamregret.jobs.session import interrupting

    check_page(job)
    follower = Follower(url, job)
    # There is nothing to save, so a signal need not wait for a reading to end.
    with (
        contextlib.suppress(KeyboardInterrupt),
        interrupting(),
        serve(follower.status, address) as server,
    ):
        say_where(server.url)
        follower.follow()
    return follower.reading
