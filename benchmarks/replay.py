"""What a replay claims for the default blend, with each label known at once and as late as it is.

The gain is the share of the best candidate's squared loss that the blend saves, over all streams.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.datasets import present
from benchmarks.harness import Options, Table
from streamregret.runtime.job import load_job
from streamregret.runtime.runner import Runner

SETS = {"epf_de": ("24h", None), "srft": ("2d", "station")}


def gain(path: Path, key: str | None, delay: str | None) -> str:
    status = Runner(load_job(None, {"source": str(path), "key": key, "delay": delay})).run()
    windows = [stream.report(detail=False).windows["all"] for stream in status.streams.values()]
    regrets: dict[object, float] = {}
    for window in windows:
        for name, seen in window.candidates.items():
            regrets[name] = regrets.get(name, 0.0) + seen.regret
    loss = sum(window.loss for window in windows)
    return f"{1 - loss / (loss - max(regrets.values())):.1%}"


def run(options: Options) -> Iterator[Table]:
    if names := present(options.data, SETS):
        rows = []
        for name in names:
            delay, key = SETS[name]
            path = options.data / "experts" / f"{name}.csv.gz"
            rows.append([name, gain(path, key, None), delay, gain(path, key, delay)])
        yield Table("Late labels in a replay", ("set", "gain at once", "delay", "gain"), rows)
