"""`streamregret demo`: stories that need no broker and no download."""

from pkgutil import resolve_name

from streamregret.cli.commands import Flags, job_from
from streamregret.cli.demos.replay import Replay, Story
from streamregret.cli.session import execute
from streamregret.cli.terminal import say
from streamregret.runtime.errors import JobError

ADDRESSES = ("127.0.0.1:9108", "127.0.0.1:0")
SECONDS = 8.0
STORIES = {"polls": "polls:polls", "recommendations": "logged_shop:shop"}


def demo(flags: Flags) -> int:
    name, stay = flags.pop("story", "polls"), flags.pop("stay", False)
    if name not in STORIES:
        raise JobError(f"no demo is called {name!r}; there are: {', '.join(STORIES)}")
    if flags.pop("serve", False):
        if name != "recommendations":
            raise JobError("--serve is for `streamregret demo recommendations`")
        from streamregret.cli.demos.served_shop import serve_shop

        return serve_shop(flags, ADDRESSES, stay)
    story: Story = resolve_name(f"{__name__}.{STORIES[name]}")()
    source = Replay(story.events, flags.pop("seconds", SECONDS))
    say(f"{story.introduction}\n")
    return execute(job_from({"source": name, **story.settings, **flags}), source, ADDRESSES, stay)
