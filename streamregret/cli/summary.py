"""The report that ends a run."""

import heapq
import sys
from collections.abc import Iterator, Mapping

import msgspec

from streamregret.cli.terminal import say
from streamregret.jobs.page import save_page
from streamregret.regret.report import Standing, wording
from streamregret.runtime.batches import DEFAULT
from streamregret.runtime.job import Job
from streamregret.runtime.status import Status

IN_FULL = 3
"""With more streams than this, the worst are listed and only the very worst is shown in full."""
LISTED = 10


def show(status: Status, job: Job) -> None:
    """Print the report, and save the page. Beside JSON, the words go to standard error."""
    out = sys.stderr if "-" in (job.output, job.weights, job.dead_letter) else sys.stdout
    about = "\n".join(about_input(status))
    if job.json:
        say(about)
        out.buffer.write(msgspec.json.encode(status.to_dict()) + b"\n")
    else:
        say("\n\n".join([about, *_streams(status)]), out)
    save_page(status, job)
    if job.html:
        say(f"Saved {job.html}")


def about_input(status: Status) -> Iterator[str]:
    rejected = sum(status.rejected.values())
    fate = f" and rejected {rejected:,} ({_counts(status.rejected)})" if rejected else ""
    yield f"Read {wording.plural(status.read, 'record')}{fate}."
    for reject in status.first_rejects:
        yield f"  {reject.where}: {reject.detail or reject.reason}"
    if outcomes := _counts({**status.outcomes, "waiting": status.pending}):
        yield f"Events: {outcomes}."
    if status.schema:
        yield "Columns:"
        yield from (f"  {line}" for line in str(status.schema).splitlines())
    if status.assumption:
        yield status.assumption
    for problem in status.input_problems:
        yield f"PROBLEM, so do not trust this report: {problem.text}."


def _streams(status: Status) -> Iterator[str]:
    standings = ((name, stream.standing()) for name, stream in status.streams.items())
    ranked = heapq.nsmallest(LISTED, standings, key=lambda pair: (-pair[1].static.regret, pair[0]))
    if len(ranked) > IN_FULL:
        yield "\n".join(_table(ranked, len(status.streams)))
        ranked = ranked[:1]
    for name, _ in ranked:
        report = status.streams[name].report()
        yield str(report) if name == DEFAULT else f"Stream {wording.name(name)}\n{report}"


def _table(ranked: list[tuple[str, Standing]], streams: int) -> Iterator[str]:
    yield f"{streams:,} streams, the greatest static regret first:"
    width = max(len(wording.name(name)) for name, _ in ranked)
    for name, (rounds, static, _) in ranked:
        yield (
            f"  {wording.name(name):<{width}} {wording.plural(rounds, 'round'):>16} "
            f"{wording.amount(static.regret, '+'):>12}  against {wording.name(static.candidate)}"
        )
    if streams > LISTED:
        yield f"  and {streams - LISTED:,} more; --json has them all"


def _counts(counts: Mapping[str, int]) -> str:
    ordered = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    return ", ".join(f"{count:,} {what.replace('_', ' ')}" for what, count in ordered if count)
