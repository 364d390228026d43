"""A task's status, with the problems of its input, and which of those stop it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from streamregret.runtime.adapters.registry import find_learner
from streamregret.runtime.decode.cells import listed
from streamregret.runtime.decode.faults import InputProblem, are_many
from streamregret.runtime.decode.roles import no_column, target_flag
from streamregret.runtime.decode.schema import NOT_PROBABILITIES, USED
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import is_span, urls
from streamregret.runtime.protocols import Source
from streamregret.runtime.status import Reporting, Status
from streamregret.runtime.task_state import FIRST_REJECTS, TaskState

PATIENCE = 20
"""A stream that pauses after so many events without a column that the job names never has it."""
NAMED_FILES = 5


def summarise(states: Sequence[TaskState]) -> Status:
    begun = [state for state in states if state.decoder.schema.kinds]
    return Status(
        streams={name: s for state in states for name, s in state.streams.by_name.items()},
        departed=tuple(state.departed for state in states if state.departed),
        read=sum(state.read for state in states),
        rejected=dict(sum((Counter(state.rejected) for state in states), Counter())),
        first_rejects=tuple(r for state in states for r in state.first_rejects)[:FIRST_REJECTS],
        outcomes=dict(sum((Counter(state.join.counts) for state in states), Counter())),
        pending=sum(len(state.join) for state in states),
        schema=begun[0].decoder.summary if begun else None,
        input_problems=tuple(dict.fromkeys(p for state in begun for p in _problems(state))),
        settings=states[0].settings if states else {},
        sources=tuple({name: None for state in states for name in _sources(state)}),
        delay=_delay(begun[0]) if begun else {},
    )


def _sources(state: TaskState) -> list[str]:
    """Several files are named from the bookmark, which also has those of earlier commands."""
    latest = [part.topic for part in state.partitions]
    marks = state.bookmark if isinstance(state.bookmark, list | tuple) else [state.bookmark]
    stretches = (s for mark in marks if isinstance(mark, dict) for s in mark.get("stretches", ()))
    read = [*dict.fromkeys(name for _, _, name, _ in stretches)]
    if len(read) <= 1:
        return latest
    more = f" and {len(read) - NAMED_FILES:,} more" * (len(read) > NAMED_FILES)
    return [", ".join(read[:NAMED_FILES]) + more]


def _delay(state: TaskState) -> dict[str, int | str]:
    settings, schema = state.settings, state.decoder.schema
    if issued := settings.get("issued", schema.found.get("issued")):
        return {"issued": issued}
    if (delay := settings.get("delay")) is not None:
        return {"span": delay} if is_span(delay) else {"rounds": int(delay)}
    learns = find_learner(settings.get("learner", "blend")).predicts and "served" not in settings
    return {"rounds": 0} if learns and not (schema.apart or state.join.window) else {}


def _problems(state: TaskState) -> Iterator[InputProblem]:
    yield from state.decoder.problems()
    events, schema = state.decoder.events, state.decoder.schema
    if (unfit := schema.named(NOT_PROBABILITIES)) and not schema.named(*USED):
        text = f"{listed(unfit)} are not probabilities from 0 to 1, which the loss needs"
        yield InputProblem("unusable_column", f"{text}: convert them, or change --loss")
    if are_many(count := state.pivot.repeats, state.pivot.rows):
        text = f"{count:,} rows name a candidate that their round already has"
        yield InputProblem("long_table", f"{text}: tell the rounds apart with --key or --issued")
    if are_many(count := state.join.counts.get("ambiguous", 0), events):
        text = f"{count:,} labels have an id that waits under several keys"
        yield InputProblem("ambiguous_ids", f"{text}: give each label its key")
    if any(order.runs_backwards for order in state.orders.values()):
        text = "the times run backwards, and a stream is played as it comes"
        yield InputProblem("time_order", f"{text}: send the oldest first, or name the file")
    elif are_many(count := state.delay.leaks, events):
        text = f"{count:,} forecasts came after labels that they could not have known"
        yield InputProblem("time_order", f"{text}: send them in the order in which they were made")


def check_input(
    state: TaskState, source: Source, settled: bool, paused: bool, ending: bool
) -> None:
    """Stop for any problem in files, and for a missing column once it cannot be merely late.

    Problems come and go as events are read, so they count only when the schema has just
    been `settled`, or the input is over or `ending`.
    """
    job, schema = state.decoder.job, state.decoder.schema
    if job.group:
        return
    over = source.finished or (ending and not job.join.labels)
    # Labels may come before any prediction, and they lack the predictions' columns.
    lacking = paused and state.decoder.events >= PATIENCE
    lacking &= schema.apart or not (state.opening and schema.named("id"))
    for kind, text in _problems(state) if over or settled or lacking else ():
        if kind.endswith("_column") and (over or lacking or not source.shared):
            raise JobError(text)
        if source.is_file and (over or settled):
            raise JobError(text)
    if over:
        _check_labels(state)
    if source.finished:
        check_usable(state)


def _check_labels(state: TaskState) -> None:
    """Without labels a run is only of use if it is to predict, or they may come tomorrow."""
    job, schema = state.decoder.job, state.decoder.schema
    if schema.kinds and not schema.named("label") and job.join.default is None:
        awaited = job.target == "y" or (job.checkpoint and job.id)
        if not (job.output and (awaited or find_learner(job.learner).decides)):
            raise JobError(no_column(target_flag(job), job.target, [*schema.kinds]))


def check_usable(state: TaskState) -> None:
    """At the end of the input."""
    refused = "refused_by_learner" in state.rejected and not state.join.predictions.entries
    scored = (not refused or _has_learnt(stream) for stream in state.streams.by_name.values())
    spared = state.rejected.get("refused_by_learner", 0) < state.read
    if (spared and any(scored)) or state.join.counts.get("expired_keys"):
        return
    if state.first_rejects:
        first = state.first_rejects[0]
        cause = f"{first.where}: {first.detail or first.reason}"
    else:
        cause = "there are labels and no predictions" if state.read else "it is empty"
    raise JobError(f"no usable record in {', '.join(urls(state.decoder.job.source))} ({cause})")


def _has_learnt(stream: Reporting) -> bool:
    """A policy that learns from another system's log scores no rounds."""
    return bool(stream.standing().rounds or stream.report(detail=False).counts.get("logged"))
