"""`streamregret demo`: a stream that needs no server and no download."""

import datetime
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple

from streamregret.cli.commands import Flags, job_from
from streamregret.cli.replay import Replay
from streamregret.cli.session import execute
from streamregret.cli.terminal import say
from streamregret.runtime.errors import JobError

ADDRESSES = ("127.0.0.1:9108", "127.0.0.1:0")
SECONDS = 8.0
STORIES = {
    "polls": "streamregret.cli.demo:polls",
    "recommendations": "streamregret.cli.shop:shop",
}


class Story(NamedTuple):
    introduction: str
    events: Sequence[Mapping[str, Any]]
    settings: Flags
    """Of the job, as flags would give them."""


def demo(flags: Flags) -> int:
    name, stay = flags.pop("story", "polls"), flags.pop("stay", False)
    if name not in STORIES:
        raise JobError(f"no demo is called {name!r}; there are: {', '.join(STORIES)}")
    story: Story = resolve_name(STORIES[name])()
    source = Replay(story.events, flags.pop("seconds", SECONDS))
    say(f"{story.introduction}\n")
    return execute(job_from({"source": name, **story.settings, **flags}), source, ADDRESSES, stay)


def polls() -> Story:
    from river.datasets import TrumpApproval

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
    return Story(introduction, events, {"windows": [100]})
