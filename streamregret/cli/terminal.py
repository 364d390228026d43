"""Writes text that may hold names from events, which a terminal must show and not obey."""

import logging
import sys
from typing import TextIO


def say(text: str, file: TextIO | None = None) -> None:
    """Write to standard error, unless told where."""
    file = file or sys.stderr
    plain = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
    encoding = file.encoding or "utf-8"
    print(plain.encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)


def say_where(url: str) -> None:
    """Give the addresses of the live page and the metrics."""
    say(f"Live page: {url}\nMetrics:   {url}/metrics\n")


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
