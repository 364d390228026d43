"""Checks, before any work is done, a file that a job means to write."""

import os
from pathlib import Path

from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, inputs


def local_path(url: str) -> Path:
    return Path(url.removeprefix("file://"))


def file_and_sheet(url: str) -> tuple[Path, str | None]:
    """An input's path, and the sheet if it is written as `book.xlsx#Sheet`."""
    whole = url.removeprefix("file://")
    for at in (at for at, character in enumerate(whole) if character == "#"):
        if os.path.isfile(whole[:at]) and not os.path.exists(whole):
            return Path(whole[:at]), whole[at + 1 :]
    return Path(whole), None


def output_path(url: str, job: Job) -> Path:
    path = local_path(url)
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else "there is no such folder"
        raise JobError(f"cannot write to {path}: {cause}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise JobError(f"cannot write to {path}: permission denied")
    for source in inputs(job):
        name = "/dev/stdin" if source == "-" else file_and_sheet(source)[0]
        if path.is_file() and os.path.exists(name) and path.samefile(name):
            raise JobError(f"{path} is the input, and writing to it would destroy it")
    return path
