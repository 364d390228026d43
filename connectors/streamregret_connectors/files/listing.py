"""The files that some names, folders and globs stand for."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from streamregret.runtime.errors import JobError
from streamregret.runtime.job import OUTPUTS, Address, Job, inputs, urls
from streamregret.runtime.output.paths import file_and_sheet, local_path
from streamregret_connectors.files.file import File

_NO_DATA = re.compile(r"\..*|_[^.]*|~\$.*|Thumbs\.db|desktop\.ini", re.DOTALL)
_OUTPUT = re.compile(rb"\s*(\Z|<)|\W*(stream|where)\b")
"""How a page starts, or the rows that a job writes."""


def list_files(address: Address, job: Job) -> list[File]:
    """Each once, in the order given. Those of a folder or a glob are in natural order."""
    others = {*inputs(job)} - {*urls(address)}
    outputs = {_real(url) for role in (*OUTPUTS, "html") if (url := getattr(job, role))}
    apart = {_real(url) for url in (job.checkpoint, *others) if url}
    files: dict[object, File] = {}
    for url in urls(address):
        named, sheet = file_and_sheet(url)
        paths = [named]
        if named.is_dir() or (not named.exists() and glob.escape(str(named)) != str(named)):
            paths = sorted(_reached(named, apart), key=_natural)
            paths = [p for p in paths if not (p.resolve() in outputs and _is_output(p, job))]
            if not paths:
                raise JobError(f"cannot read {named}: it has no files, or matches none")
        for path in paths:
            file, status = File(path, job, sheet), path.stat()
            files.setdefault((status.st_dev, status.st_ino, sheet), file)
    return list(files.values())


def _real(url: str) -> Path:
    return Path(os.path.realpath(local_path(url)))


def _reached(named: Path, apart: set[Path]) -> Iterator[Path]:
    pattern = os.path.join(glob.escape(str(named)), "*") if named.is_dir() else str(named)
    waiting = sorted(map(Path, glob.glob(pattern, recursive=True)), reverse=True)
    # What is kept apart may also hold the whole input, as a checkpoint in "." does.
    seen, apart = set(), apart - {*named.resolve().parents, named.resolve()}
    while waiting:
        real = _real(str(path := waiting.pop()))
        if real in seen or _NO_DATA.fullmatch(path.name) or apart & {real, *real.parents}:
            continue
        seen.add(real)
        if path.is_dir():
            waiting += sorted(path.iterdir(), reverse=True)
        else:
            yield path


def _is_output(path: Path, job: Job) -> bool:
    """An earlier run's output is passed over. Anything else at that path is data."""
    if not path.is_file():
        return True
    with File(path, job).content() as pieces:
        first = next(pieces, b"")
    if not _OUTPUT.match(first if isinstance(first, bytes) else next(iter(first)).encode()):
        raise JobError(f"{path} is the input, and writing to it would destroy it")
    return True


def _natural(path: Path) -> tuple[list[list[int | str]], str]:
    """
    >>> [path.name for path in sorted(map(Path, ["day10", "Day3", "day2"]), key=_natural)]
    ['day2', 'Day3', 'day10']
    """
    parts = [re.split(r"(\d+)", part.casefold()) for part in path.parts]
    return [[int(x) if at % 2 else x for at, x in enumerate(part)] for part in parts], str(path)
