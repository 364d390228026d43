"""The ways in which a run goes wrong."""


class JobError(ValueError):
    """The job cannot go on. The message is one line for the person who started it."""


class Refusal(ValueError):
    """A learner cannot take one record, which is kept for the dead-letter output."""

    def __init__(self, reason: str, record: str) -> None:
        super().__init__(reason)
        self.record = record


class Unavailable(Exception):
    """A server is away, or gave our work to another. The run goes back to its checkpoint."""
