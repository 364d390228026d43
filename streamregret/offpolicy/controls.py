"""What a run or a join does to an `OffPolicyTracker`, beyond the methods that users call."""

from streamregret.offpolicy.tracker import OffPolicyTracker
from streamregret.regret.slots import MAX_CANDIDATES
from streamregret.regret.verdict.alert import Alert
from streamregret.regret.windows.rolling import Lengths

record = OffPolicyTracker._record
"""Record a round whose items were checked by `impression.shown` before their rewards came."""


def configure(
    tracker: OffPolicyTracker,
    windows: Lengths,
    switches: int,
    alert: Alert | None,
    max_candidates: int = MAX_CANDIDATES,
) -> None:
    """Change these settings, keeping what has been recorded. A new window starts empty."""
    with tracker._lock:
        tracker._tracking.configure(windows, switches, alert, max_candidates)
