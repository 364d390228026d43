"""Follow each walk-through as a reader would, and check the output that it shows.

A Python block whose first line is `# NAME.py` is saved under that name. In a console block, each
`$ command` is run by a shell, and what follows it is matched as in a doctest. A command with
`--listen` is left running, on a free port in place of the one shown.
"""

import contextlib
import doctest
import http.client
import os
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.jobs.test_like_river import wait_for
from tests.programs import require

WALKTHROUGHS = Path(__file__).parents[2] / "docs" / "walkthroughs"
BLOCK = re.compile(r"^(<!-- figures vary -->\n)?```(\w*)\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
ADDRESS = re.compile(r"127\.0\.0\.1:\d+")
FIGURE = re.compile(r"\d[\d,.]*")
REAL_LOG = "## Try a real log"
PATIENCE = 300
"""In seconds. With an empty cache, a command first compiles its kernels."""


def matches(shown, output, vary=False):
    if vary:
        shown, output = FIGURE.sub("0", shown), FIGURE.sub("0", output)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, output, flags)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def healthy(address):
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200


@contextlib.contextmanager
def serving(command, shown, shell):
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(f"exec {command}", stdout=log, stderr=log, **shell) as server,
    ):
        said = Path(log.name).read_text
        try:
            wait_for(lambda: server.poll() is not None or matches("..." + shown, said()))
            assert server.poll() is None, said()
            wait_for(lambda: healthy(ADDRESS.search(command)[0]))
            yield
            server.send_signal(signal.SIGINT)
            assert server.wait(PATIENCE) == 0, said()
        finally:
            server.kill()


def follow(text, folder):
    """Carry out a page in a folder, and return all that its commands printed."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}
    shell = {"shell": True, "cwd": folder, "env": environment}
    transcript = ""
    with contextlib.ExitStack() as servers:
        for vary, language, block in BLOCK.findall(ADDRESS.sub(free_address(), text)):
            if language == "python":
                (folder / re.match(r"# (\w+\.py)\n", block)[1]).write_text(block)
                continue
            assert language == "console" and block.startswith("$ "), f"cannot run {block}"
            for command, shown in COMMAND.findall(block):
                if command.startswith("curl"):
                    require("curl")
                if "--listen" in command:
                    servers.enter_context(serving(command, shown, shell))
                    continue
                done = subprocess.run(
                    command, capture_output=True, text=True, timeout=PATIENCE, **shell
                )
                said = f"$ {command}\n{done.stdout}{done.stderr}"
                assert done.returncode == 0 and matches(shown, done.stdout, vary), said
                transcript += done.stdout
    return transcript


@pytest.mark.parametrize("page", sorted(WALKTHROUGHS.glob("*.md")), ids=lambda page: page.stem)
def test_a_walkthrough_gives_the_output_that_it_shows(page, tmp_path):
    transcript = follow(page.read_text(encoding="utf-8").partition(REAL_LOG)[0], tmp_path)
    assert "rounds" in transcript
    if page.stem == "serve-a-recommender":  # Its figures vary, but its conclusion must not.
        first, *later = map(int, re.findall(r"(\d+)% clicked", transcript))
        assert first < 35 < statistics.mean(later)


def test_the_real_log_gives_the_output_shown(data, tmp_path):
    (tmp_path / "men.csv").symlink_to(data / "recsys" / "obd_random_men.csv.gz")
    page = (WALKTHROUGHS / "judge-rankers.md").read_text(encoding="utf-8")
    assert "item 30" in follow(page.partition(REAL_LOG)[2], tmp_path)


def test_output_that_differs_from_the_page_fails(tmp_path):
    with pytest.raises(AssertionError, match="echo 2 clicks"):
        follow("```console\n$ echo 2 clicks\n3 clicks\n```\n", tmp_path)
