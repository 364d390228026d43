"""What the benchmarks share: a clock, a table and the public data."""

import csv
import gzip
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any


@dataclass(frozen=True)
class Options:
    data: Path | None
    """The folder of public data sets. Tables that need it are left out without it."""
    full: bool
    """Whether to run the sizes that take minutes."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Iterable[Sequence[object]]
    """A generator costs nothing unless the table is printed."""

    def __str__(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        body = "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)
        return f"### {self.title}\n\n{body}\n"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def with_geometric_mean(rows: Iterable[Sequence[Any]], labels: int = 1) -> Iterator[list[str]]:
    """Rows of ratios after so many labelling cells, and then a row of their geometric means."""
    found = []
    for row in rows:
        found.append(row[labels:])
        yield [*row[:labels], *map("{:.3f}".format, found[-1])]
    means = (f"{geometric_mean(column):.3f}" for column in zip(*found, strict=True))
    yield ["geometric mean", *[""] * (labels - 1), *means]


def cpu_seconds(*jobs: Callable[[], object], repeat: int = 5) -> list[float]:
    """The least CPU time of each job. Jobs take turns, so that they meet the same conditions."""
    best = [float("inf")] * len(jobs)
    for _ in range(repeat):
        for i, job in enumerate(jobs):
            start = time.process_time()
            job()
            best[i] = min(best[i], time.process_time() - start)
    return best


def read_rows(path: Path) -> list[dict[str, str]]:
    with gzip.open(path, "rt", newline="") as file:
        return list(csv.DictReader(file))
