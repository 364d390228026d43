"""Write the examples of format 2, each with the results that this tree gives for it.

Run this only with release 0.2.0:

    python -m tests.state.format_2.store [saved] [runs] [topics] [services]
"""

import os
import sys
from unittest import mock

from streamregret_connectors.files import file
from tests.state.format_1.examples import archive
from tests.state.format_1.store import store_run, store_saved, store_topic, write
from tests.state.format_2.examples import RUNS, SAVED, TOPICS
from tests.state.format_2.services import SERVICES


def store_run_elsewhere(name):
    """A checkpoint holds its input's whole path, which should not be one of this machine."""
    with mock.patch.object(file, "_printable", lambda path: path.replace(os.getcwd(), "/example")):
        return store_run(RUNS[name])


KINDS = {
    "saved": (SAVED, lambda name: store_saved(SAVED[name])),
    "runs": (RUNS, store_run_elsewhere),
    "topics": (TOPICS, lambda name: store_topic(TOPICS[name], f"format-2-{name}")),
    "services": (SERVICES, lambda name: SERVICES[name].store()),
}

if __name__ == "__main__":
    for kind in sys.argv[1:] or KINDS:
        write(archive(kind, format=2), *KINDS[kind])
