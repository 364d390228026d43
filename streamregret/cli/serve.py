"""`streamregret serve`."""

import contextlib
import gc
import os
import sys
import time

from streamregret.cli.commands import Flags, job_from
from streamregret.cli.terminal import say, say_where
from streamregret.export.http import bind
from streamregret.jobs.session import interrupting
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, Secret
from streamregret.serving.api import application
from streamregret.serving.service import Service

ADDRESS = "127.0.0.1:8080"
TOKEN = "STREAMREGRET_TOKEN"
SWITCH_SECONDS = 5e-5
"""At Python's usual 5 ms, a request would wait that long for a scrape or a reload, many times."""


def serve(flags: Flags) -> int:
    job = job_from({"source": "-", **flags})
    with (
        contextlib.suppress(KeyboardInterrupt),
        interrupting(),
        bind(job.listen or ADDRESS) as server,
    ):
        token = _token(job)
        if not (token or server.address.is_loopback):
            raise JobError(
                f"other machines can reach {job.listen}, so it needs a token: "
                f"set {TOKEN}, or give --token-file"
            )
        with Service(job) as service, contextlib.closing(server):
            app = application(service, server.address.is_loopback, token)
            gc.freeze()
            sys.setswitchinterval(SWITCH_SECONDS)
            server.start(app)
            asks = "decide" if service.decides else "predict"
            say(f"Serving:   {server.url}/{asks} (see {server.url}/openapi.json)")
            say_where(server.url)
            while True:
                time.sleep(3600)
    return 0


def _token(job: Job) -> str | None:
    if not (secret := job.token or (Secret(env=TOKEN) if os.environ.get(TOKEN) else None)):
        return None
    if not (token := secret.reveal().strip()):
        raise JobError("the token is empty")
    return token
