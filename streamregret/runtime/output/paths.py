"""Checks, before any work is done, a file that a job means to write."""

import os
from pathlib import Path

from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job, urls


def local_path(url: str) -> Path:
    return Path(url.removeprefix("file://"))


def output_path(url: str, job: Job) -> Path:
    path = local_path(url)
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else "there is no such folder"
        raise JobError(f"cannot write to {path}: {cause}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise JobError(f"cannot write to {path}: permission denied")
    for source in (*urls(job.source), *urls(job.join.labels)):
        name = "/dev/stdin" if source == "-" else source.removeprefix("file://")
        if path.is_file() and os.path.exists(name) and path.samefile(name):
            raise JobError(f"{path} is the input, and writing to it would destroy it")
    return path
