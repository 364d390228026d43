"""Shards to and from a store, with the checks that make resuming safe."""

from streamregret.runtime.errors import Unavailable
from streamregret.runtime.job import Job
from streamregret.runtime.protocols import Store, open_store
from streamregret.runtime.status import Status
from streamregret.runtime.streams import DEFAULT
from streamregret.runtime.task_state import TaskState, settings, summarise
from streamregret.state.saving import CheckpointError, dumps, loads


class Checkpoints:
    def __init__(self, url: str, job: Job) -> None:
        self.url = url
        self.job = job
        self.key = job.signing_key.reveal().encode() if job.signing_key else None
        self.store: Store = open_store(url, job)

    def encode(self, shard: TaskState) -> bytes:
        return dumps(shard, self.key, trusted=not self.store.shared)

    def decode(self, data: bytes) -> TaskState:
        name = f"the checkpoint in {self.url}"
        state = loads(data, self.key, not self.store.shared, name)
        if isinstance(state, TaskState):
            return state
        if not hasattr(state, "report"):
            raise CheckpointError(f"{name} holds neither a run nor a learner")
        shard = TaskState(
            Job(source=""), [], 0
        )  # What `save` wrote, so that it can be reported on.
        shard.settings = {"kind of checkpoint": "a saved learner"}
        shard.streams.by_name[DEFAULT] = state
        return shard

    def resume(self, data: bytes) -> TaskState:
        """A shard that this very job wrote."""
        shard, now = self.decode(data), settings(self.job)
        for name in sorted(now.keys() | shard.settings.keys()):
            before, after = (found.get(name, "the default") for found in (shard.settings, now))
            if before != after:
                raise self.mismatch(f"`{name}` was {before} and is now {after}")
        return shard

    def mismatch(self, difference: str) -> CheckpointError:
        return CheckpointError(
            f"the checkpoint in {self.url} is from a different job: {difference}. "
            "Undo the change, or give a new checkpoint"
        )


def read_status(url: str, job: Job) -> Status:
    """What the checkpoints at `url` hold. `job` gives only the means of access."""
    checkpoints = Checkpoints(url, job)
    try:
        shards = [*map(checkpoints.decode, checkpoints.store.read_all())]
    except (Unavailable, OSError) as error:
        raise CheckpointError(str(error)) from error
    if not shards:
        raise CheckpointError(f"there is no checkpoint in {url}")
    return summarise(shards)
