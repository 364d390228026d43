"""A job: everything that the flags or a TOML file can say about a run."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from streamregret.runtime.errors import JobError

Count = Annotated[int, Meta(gt=0)]
Span = Annotated[float, Meta(ge=0)] | str
"""Seconds, or text such as "10m"."""
Address = str | Annotated[tuple[str, ...], Meta(min_length=1)]
"""Of a source: a URL, a file, a folder or a glob, or several of the last three."""


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Secret(Section, frozen=True):
    """Where a secret is kept. The job never holds the secret itself."""

    env: str | None = None
    file: str | None = None

    def reveal(self) -> str:
        if self.file is not None and self.env is None:
            try:
                return Path(self.file).read_text(encoding="utf-8").rstrip("\r\n")
            except OSError as error:
                raise JobError(f"cannot read the secret {self.file}: {error.strerror}") from error
        if self.file is not None or self.env is None:
            raise JobError("a secret needs exactly one of `env` and `file`")
        if not (value := os.environ.get(self.env)):
            raise JobError(f"the secret's environment variable {self.env} is not set")
        return value


class JoinSettings(Section, frozen=True):
    """How labels meet the predictions whose id they share."""

    window: Span | None = None
    """How long after its prediction a label counts. Without it, a round ends with its label."""
    grace: Span = 0.0
    """How far out of order events may arrive."""
    default: bool | float | str | None = None
    """The label of a round that got none. Without it, such a round expires."""
    labels: Address | None = None
    """A second source, for labels kept apart from the predictions."""


class Columns(Section, frozen=True):
    """A schema, pinned in the words in which a run prints it."""

    label: str | None = None
    time: str | None = None
    issued: str | None = None
    weight: str | None = None
    id: str | None = None
    key: str | None = None
    segment: str | None = None
    served: str | None = None
    item: str | None = None
    propensity: str | None = None
    position: str | None = None
    cost: str | None = None
    classes: tuple[str, ...] = ()
    candidates: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


class Limits(Section, frozen=True):
    keys: Count = 100_000
    key_idle: Span | None = None
    """The event time without an event after which a key's stream is dropped."""
    segments: Count = 1_000
    """Of a stream, and of the total. If `keys` is less, that is the limit."""
    pending: Count = 1_000_000
    """Predictions that wait for a label."""
    skew: Span | None = None
    """The longest leap of event time that one event is believed about, however unusual."""
    sorted_cells: Count = 100_000_000
    """Of files that are out of time order, which are sorted in memory."""
    candidates: Count = 2_000
    record_bytes: Count = 1 << 20


class Serving(Section, frozen=True):
    """For a replica whose log is on a broker."""

    patience: Span = 0.25
    """How long a decision waits for the broker to have it. With 0, a kill may lose the last few."""
    backlog_bytes: Count = 64 << 20
    """Of the records that are kept while the broker is away."""


class Job(Section, frozen=True):
    """What to read, learn and write.

    Examples
    --------
    >>> load_job(None, {"source": "events.csv", "join": {"window": "10m"}}).join.window
    '10m'
    """

    source: Address
    format: Literal["json", "avro"] = "json"
    schema_registry: str | None = None
    schema_registry_login: Secret | None = None
    """Holds "user:password"."""
    skip_lost_offsets: bool = False
    group: str | None = None
    until_end: bool = False
    encoding: str = "utf-8-sig"
    decimal: Literal[".", ","] | None = None
    """The decimal mark in a CSV file, where its numbers do not show it."""

    target: str = "y"
    time: str | None = None
    id: str | None = None
    key: str | None = None
    segment: str | None = None
    """The column by whose values each stream's regret is also reported."""
    ignore: tuple[str, ...] = ()
    use: tuple[str, ...] = ()
    """Columns to learn from although they are named like an id or a time."""
    find_counters: bool = True
    """Whether a column of whole numbers that seems to count the rows is left out."""
    served: str | None = None
    time_format: str | None = None
    pivot: Annotated[str, Meta(pattern=r"^[^=]*[^=\s][^=]*=.*\S")] | None = None
    """The columns of a long table, as "NAMES=VALUES"."""
    issued: str | None = None
    delay: Annotated[int, Meta(ge=0)] | str | None = None
    """Rounds, or a span such as "48h"."""

    sample_weight: str | None = None

    item: str | None = None
    """In a log of decisions, the column of what was shown."""
    propensity: str | None = None
    position: str | None = None
    cost: str | None = None
    """In place of `target`, a column in which less is better."""
    items: str | None = None
    """A file with a row of features for each item."""
    replay: Any = ()
    """Policies to try on a log: a name or a policy, a list of those, or a mapping from labels."""
    warm_start: str | None = None
    """A checkpoint or a saved policy, from whose learning each new stream's policy starts."""

    model: Any = None
    """The model, or its name as FILE.py:NAME. Once the job is resolved, its `Recipe`."""
    challengers: dict[str, Any] = {}
    auto_promote: bool = False
    metrics: tuple[Any, ...] = ()
    code: tuple[str, ...] = ()
    """Python files that loading a checkpoint needs. Resolving adds those that the job names."""
    learner: str = "blend"
    options: dict[str, Any] = {}
    """Further arguments for the learner."""
    loss: Any = None
    classes: tuple[str, ...] = ()
    interval: float | None = None
    """The share of labels to hold between a `lower` and an `upper` beside each prediction."""
    windows: tuple[Count | str, ...] = (1000,)
    switches: Annotated[int, Meta(ge=0)] = 5
    alert: dict[str, Any] = {}
    """The arguments of `Alert`."""
    budget_scope: Literal["stream", "job"] = "stream"
    """Whether each stream has the alert's false-alarm budget, or all share it."""
    join: JoinSettings = JoinSettings()
    limits: Limits = Limits()

    output: str | None = None
    weights: str | None = None
    dead_letter: str | None = None
    checkpoint: str | None = None
    checkpoint_every: Span | None = None
    """Without it, see `checkpoint_interval`."""
    commit_timeout: Span = 60.0
    signing_key: Secret | None = None

    log: str | None = None
    """Where a service's replicas append. Without it, the log is in the checkpoint's directory."""
    token: Secret | None = None
    """What a service asks of requests that decide or change anything."""
    serving: Serving = Serving()

    listen: str | None = None
    html: str | None = None
    json: bool = False

    kafka: dict[str, Any] = {}
    """Settings for kafka-python. A table named "host:port" holds those for one cluster."""


MODEL = "model"
"""The `learner` of a job that has users' own models."""
PAIRED = "(y)"
"""The `target` of events that come as `(x, y)`."""
SHORTEST_INTERVAL, USUAL_INTERVAL = 0.5, 5.0
"""The range of default seconds between checkpoints."""
OUTPUTS = ("output", "weights", "dead_letter")
TUNABLE_OPTIONS = {
    *("windows", "switches", "alert", "exploration", "k", "seed", "auto_promote"),
    *("max_pending", "max_features", "max_candidates", "max_arms", "max_weights"),
}
"""The learners' parameters that can change around what has been learnt."""


def for_service(job: Job) -> Job:
    """As it reads a service's log, in which every round has an id and every field is meant."""
    return msgspec.structs.replace(job, id=job.id or "id", find_counters=False)


def classifies(job: Job) -> bool:
    of_model = callable(job.loss) and any(recipe.classifies for recipe in recipes(job))
    return bool(job.classes) or job.loss in ("log", "brier", "0-1") or of_model


def recipes(job: Job) -> list[Any]:
    return [*filter(None, [job.model]), *job.challengers.values()]


def imputes(job: Job) -> bool:
    """Whether a table's empty cells are to reach the models, as None."""
    return any(recipe.imputes for recipe in recipes(job)[:1])


def most_segments(job: Job) -> int:
    return min(job.limits.segments, job.limits.keys)


def urls(address: Address | None) -> tuple[str, ...]:
    return (address,) if isinstance(address, str) else address or ()


def inputs(job: Job) -> tuple[str, ...]:
    """The address of everything that the job reads, other than its checkpoint."""
    return tuple(
        url
        for each in (job.source, job.join.labels, job.items, job.warm_start)
        for url in urls(each)
    )


def duration(value: float | str) -> float:
    """A `Span` in seconds."""
    if not isinstance(value, str):
        return float(value)
    from streamregret.regret.times import span

    try:
        return span(f"{value}s" if value.replace(".", "", 1).isdigit() else value)
    except ValueError as error:
        raise JobError(str(error)) from error


def checkpoint_interval(job: Job, of_service: bool = False) -> float:
    """In seconds. A service answers from its checkpoints, so they must add little to its wait."""
    if job.checkpoint_every is not None:
        return duration(job.checkpoint_every)
    if not of_service:
        return USUAL_INTERVAL
    return min(max(duration(job.join.window or 0) / 4, SHORTEST_INTERVAL), USUAL_INTERVAL)


def is_span(size: int | str | None) -> bool:
    """Whether a window or a delay is one of time, and not of rounds."""
    return isinstance(size, str) and not size.isdigit()


def spans(job: Job) -> list[float]:
    """The stretches of event time that the job depends on, in seconds."""
    sizes = [size for size in (*job.windows, job.delay) if is_span(size)]
    return [duration(s) for s in (*sizes, job.join.window, job.limits.key_idle) if s is not None]


def load_job(path: Path | None, overrides: Mapping[str, Any]) -> Job:
    """The job in a TOML file, if any, with `overrides` laid over it table by table."""
    try:
        written = {} if path is None else tomllib.loads(path.read_text(encoding="utf-8-sig"))
        settings = _unpinned(written)
        for name, value in overrides.items():
            both = isinstance(value, dict) and isinstance(settings.get(name), dict)
            settings[name] = settings[name] | value if both else value
        job = _with_cost(msgspec.convert(_unpinned(settings), Job))
        joins = job.join.window is not None or job.join.labels
        return msgspec.structs.replace(job, id="id") if joins and not job.id else job
    except OSError as error:
        raise JobError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise JobError(f"{path or 'the job'}: {str(error).replace('$.', '')}") from error


def _with_cost(job: Job) -> Job:
    if job.cost and job.target not in ("y", job.cost):
        raise ValueError("--cost takes the place of --target: give one")
    return msgspec.structs.replace(job, target=job.cost or job.target)


def _unpinned(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With the settings that a `columns` table stands for in its place."""
    plain = dict(settings)
    pinned = msgspec.structs.asdict(msgspec.convert(plain.pop("columns", {}), Columns))
    pinned["use"] = pinned.pop("candidates") + pinned.pop("features")
    pinned["target"], pinned["ignore"] = pinned.pop("label"), pinned.pop("ignored")
    pinned["sample_weight"] = pinned.pop("weight")
    for name, value in pinned.items():
        if value and name in ("use", "ignore"):
            plain[name] = [*msgspec.convert(plain.get(name, ()), list[str]), *value]
        elif value and plain.setdefault(name, value) != value:
            raise ValueError(f"`{name}` is given twice: as {plain[name]!r}, and under [columns]")
    return plain
