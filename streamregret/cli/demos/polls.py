"""`streamregret demo polls`: real data that river bundles."""

import datetime
from typing import Any

from river.datasets import TrumpApproval

from streamregret.cli.demos.replay import Story


def polls() -> Story:
    days: Any = TrumpApproval()
    events = [
        {"time": datetime.date.fromordinal(polls.pop("ordinal_date")), "y": rating, **polls}
        for polls, rating in days
    ]
    introduction = (
        "Replaying 1,001 days of Donald Trump's approval rating, which river bundles.\n"
        "Each day a blend of five pollsters predicts FiveThirtyEight's figure, then learns it.\n"
        "Regret is the blend's loss less a comparator's: below zero, the blend did better."
    )
    return Story(introduction, events, {"windows": [100]}, {len(events): 8})
