"""The `streamregret` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

from streamregret.cli.arguments import parser
from streamregret.cli.terminal import Messages, say
from streamregret.runtime.errors import JobError

INTERRUPTED = 130
PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if argv is None:
        argv = sys.argv[1:]
        tune_process()
    arguments = vars(parser().parse_args(argv or ["--help"]))
    log, messages = logging.getLogger("streamregret"), Messages()
    log.setLevel(logging.INFO)
    log.addHandler(messages)
    try:
        status: int = resolve_name(arguments.pop("command"))(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except (JobError, OSError) as error:
        if isinstance(error.__cause__ or error, BrokenPipeError):
            # As with `| head`. Python flushes again on exit, which must not complain either.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return PIPE_CLOSED
        say(f"streamregret: {' '.join(str(error).splitlines())}")
        return 1
    finally:
        log.removeHandler(messages)
    return status


def tune_process() -> None:
    """Skip collections, which took a quarter of a run's time, and idle BLAS threads."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
