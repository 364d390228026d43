"""Starts a policy from what another has learnt."""

import os

from streamregret.bandit.base import Policy
from streamregret.runtime.batches import DEFAULT
from streamregret.runtime.checkpoints import read_status
from streamregret.runtime.errors import JobError
from streamregret.runtime.job import Job
from streamregret.state import CheckpointError, saving

TAKES = "--warm-start takes a checkpoint's directory or address, or a file from sr.save"


def trained_policy(path: str, job: Job) -> Policy:
    """The policy in a saved file, or in a checkpoint of one stream."""
    if os.path.isdir(path) or "://" in path:
        streams = read_status(path, job).streams
        if len(streams) != 1 and DEFAULT not in streams:
            raise JobError(f"--warm-start needs one stream, and {path} has {len(streams):,}")
        stream = streams.get(DEFAULT) or next(iter(streams.values()))
        found = getattr(stream, "learner", stream)
    else:
        key = job.signing_key.reveal().encode() if job.signing_key else None
        try:
            found = saving.load(path, key=key)
        except OSError as error:
            raise JobError(f"cannot read {path} (--warm-start): {error.strerror}") from error
        except CheckpointError as error:
            raise JobError(f"{error}. {TAKES}") from error
    if not isinstance(found, Policy):
        raise JobError(f"{path} holds {type(found).__name__}, and no policy. {TAKES}")
    return found
