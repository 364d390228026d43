"""The command on each file format, and its start-up, beside a script that a river user would write.

Each figure is a whole process: its CPU seconds, user and system, with the imports, and its peak
resident memory. The peer is `benchmarks/river_script.py`: river's own CSV reader, `json` or Arrow,
then `EWARegressor.learn_predict_one`, with no regret tracked. It takes rows singly, as river does.
The command takes them in batches, runs at its defaults and prints its full report.
Kernels are cached, except in the row that says otherwise, and the sources
are byte-compiled, as pip leaves them. With late labels each row is two JSON events that share an
id, the label up to 200 rows after the forecasts, and the peer joins them in a dict. It gives
a delay to `progressive_val_score`, and leaves workbooks, long tables and sorting to pandas.
"""

import compileall
import gzip
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import streamregret
import streamregret_connectors
from benchmarks.harness import Options, Table

COMMAND = ("-m", "streamregret")
PEER = (str(Path(__file__).with_name("river_script.py")),)
FORMATS = ("csv", "csv.gz", "jsonl", "parquet", "standard input", "late labels")
FORMATS += ("xlsx", "long table", "newest first", "delay of 24")
SUFFIXES = {"standard input": "csv", "late labels": "jsonl"}
SUFFIXES |= {form: f"{form}.csv" for form in FORMATS[-3:]}
FLAGS = {
    "late labels": ("--id", "id"),
    "long table": ("--pivot", "model=forecast"),
    "delay of 24": ("--delay", 24),
}

# A child's peak memory starts from its parent's, so a small process starts each measured one.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def measure(*arguments: object, stdin: Path | None = None, **environment: str) -> list[float]:
    """The CPU seconds and the peak MiB of a Python process."""
    result = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *map(str, arguments)],
        input=stdin.read_bytes() if stdin else b"",
        capture_output=True,
        check=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"} | environment,
    )
    return [*map(float, result.stdout.split())]


def write(folder: Path, form: str, rounds: int, candidates: int, keys: int = 1) -> Path:
    random = np.random.default_rng(0)
    y = random.normal(size=rounds).cumsum()
    forecasts = {f"model_{n}": (y + random.normal(size=rounds)).round(4) for n in range(candidates)}
    times = np.datetime64("2024-01-01", "ms") + 1000 * np.arange(rounds)
    frame = pl.DataFrame({"time": times, "y": y.round(4), **forecasts})
    if keys > 1:
        frame = frame.with_columns(shop=pl.Series(random.integers(keys, size=rounds)))
    path = folder / f"events.{SUFFIXES.get(form, form)}"
    if form == "long table":
        frame = frame.unpivot(index=["time", "y"], variable_name="model", value_name="forecast")
    frame = frame.sort("time", descending=form == "newest first")
    if form == "xlsx":
        frame.to_pandas().to_excel(path, index=False)
    elif form == "late labels":
        write_apart(frame, random.integers(200, size=rounds), path)
    elif form == "csv.gz":
        path.write_bytes(gzip.compress(frame.write_csv().encode(), compresslevel=1))
    else:
        {"jsonl": frame.write_ndjson, "parquet": frame.write_parquet}.get(form, frame.write_csv)(
            path
        )
    return path


def write_apart(frame: pl.DataFrame, delays: np.ndarray, path: Path) -> None:
    frame = frame.with_row_index("id")
    halves = frame.drop("y"), frame.select("id", "y")
    lines = np.array([half.write_ndjson().splitlines(keepends=True) for half in halves], object)
    places = np.arange(len(frame)) + np.array([0 * delays, delays])
    path.write_text("".join(lines.ravel()[places.ravel().argsort(kind="stable")]))


def start_up(folder: Path, full: bool) -> Iterator[tuple[str, float]]:
    small = write(folder, "csv", 1000, 10)
    jobs = {
        "streamregret --help": (*COMMAND, "--help"),
        "the river script on 1,000 rows": (*PEER, small, 10),
        "streamregret run on 1,000 rows": (*COMMAND, "run", small),
    }
    for name, arguments in jobs.items():
        yield name, min(measure(*arguments)[0] for _ in range(2))
    if full:
        cold = measure(*COMMAND, "run", small, NUMBA_CACHE_DIR=str(folder / "cache"))
        yield "the same, the first time, compiling", cold[0]


def compare(folder: Path, form: str, rounds: int, candidates: int, keys: int = 1) -> list[object]:
    path = write(folder, form, rounds, candidates, keys)
    source, stdin = ("-", path) if form == "standard input" else (path, None)
    flags = ("--key", "shop") * (keys > 1) + FLAGS.get(form, ())
    ours, memory = measure(*COMMAND, "run", source, *flags, stdin=stdin)
    theirs, _ = measure(*PEER, source, candidates, stdin=stdin)
    return [form, rounds, candidates, keys, ours, theirs, theirs / ours, memory]


def run(options: Options) -> Iterator[Table]:
    sizes = [(form, 100_000, 10) for form in FORMATS]
    if options.full:
        shapes = [(1_000_000, 2), (1_000_000, 10), (100_000, 100), (10_000, 1000)]
        sizes += [("csv", *shape) for shape in shapes]
        sizes += [("csv", 1_000_000, 10, keys) for keys in (1000, 10_000)]
        sizes += [("late labels", 1_000_000, 10)]
    for package in streamregret, streamregret_connectors:
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Table("Start-up", ("process", "CPU s"), start_up(folder, options.full))
        yield Table(
            "The command on files, whole processes",
            (
                "input",
                "rows",
                "candidates",
                "keys",
                "CPU s",
                "river's",
                "times as fast",
                "peak MiB",
            ),
            (compare(folder, *size) for size in sizes),
        )
