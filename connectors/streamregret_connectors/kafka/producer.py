"""kafka-python's producer, made to give up in time and to say why."""

import threading
import time
from concurrent.futures import Future, wait

from kafka import KafkaProducer, errors


class Producer(KafkaProducer):  # type: ignore[misc]
    _abandoned = False

    def abandon(self) -> None:
        """Close at once. `close` alone gives up, and leaks its thread, if any record is unsent."""
        self._abandoned = True
        self.close(timeout=0)

    def flush(self, timeout: float | None = None) -> None:
        try:
            if not self._abandoned:
                super().flush(timeout)
        except errors.KafkaTimeoutError:
            self._raise_refusal()
            raise

    def commit_within(self, timeout: float) -> None:
        """`commit_transaction` has no timeout, so wait for it on another thread."""
        outcome: Future[None] = Future()

        def commit() -> None:
            try:
                outcome.set_result(self.commit_transaction())
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=commit, daemon=True).start()
        deadline = time.monotonic() + timeout
        while not wait([outcome], 0.1).done:
            self._raise_refusal()
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError("a commit timed out")
        outcome.result()

    def _raise_refusal(self) -> None:
        """After a broker's refusal, the client may wait for ever for the records behind it."""
        if self._transaction_manager and (error := self._transaction_manager.last_error):
            raise error
