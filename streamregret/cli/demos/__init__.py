"""`streamregret demo`: stories that need no broker and no download."""

import sys
from pkgutil import resolve_name

from streamregret.cli.commands import Flags, job_from
from streamregret.cli.demos.replay import Replay, Story
from streamregret.cli.session import execute
from streamregret.cli.terminal import say
from streamregret.jobs.session import Session
from streamregret.runtime.errors import JobError

ADDRESSES = ("127.0.0.1:9108", "127.0.0.1:0")
STORIES = {
    "sensors": "sensors:sensors",
    "polls": "polls:polls",
    "recommendations": "logged_shop:shop",
}
UNWATCHED_SECONDS = 8.0
"""How long a story takes when it is not told on a terminal."""


def demo(flags: Flags) -> int:
    name, stay = flags.pop("story", "sensors"), flags.pop("stay", False)
    if name not in STORIES:
        raise JobError(f"no demo is called {name!r}; there are: {', '.join(STORIES)}")
    if flags.pop("serve", False):
        if name != "recommendations":
            raise JobError("--serve is for `streamregret demo recommendations`")
        from streamregret.cli.demos.served_shop import serve_shop

        return serve_shop(flags, ADDRESSES, stay)
    story: Story = resolve_name(f"{__name__}.{STORIES[name]}")()
    usual = sum(story.scenes.values()) if sys.stderr.isatty() else UNWATCHED_SECONDS
    source = Replay(story, flags.pop("seconds", usual), lambda: session.runner.status())
    session: Session = Session(
        job_from({"source": name, **story.settings, **flags}), source, ADDRESSES
    )
    say(f"{story.introduction}\n")
    return execute(session, stay)
