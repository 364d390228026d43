import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from river import datasets

import streamregret as sr
from tests.jobs.test_like_river import wait_for

EXAMPLES = Path(__file__).parents[2] / "examples"
CONCLUSIONS = {
    "monitor_production.py": "Losing to quick",
    "own_model_on_kafka.py": "the first page is phishing: True",
    "recommender.py": "Losing to personal",
    "serve_recommender.py": "science are mostly shown science",
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs_to_its_conclusion(path, capsys, monkeypatch, request):
    needs = [request.getfixturevalue("broker").address] if "kafka" in path.name else []
    monkeypatch.setattr(sys, "argv", [path.name, *needs])
    runpy.run_path(path, run_name="__main__")
    assert CONCLUSIONS[path.name] in capsys.readouterr().out


def test_the_readmes_first_program_follows_a_topic_until_ctrl_c(broker, tmp_path):
    topic = broker.topic()
    broker.send(topic, [page | {"phishing": y} for page, y in datasets.Phishing()])
    program = re.search(r"```python\n(.*?)```", (EXAMPLES.parent / "README.md").read_text(), re.S)[
        1
    ]
    program = program.replace("kafka://localhost:9092/pages", broker.url(topic))
    command = [sys.executable, "-c", program.replace(":9108", ":0")]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: sr.load(tmp_path / "state").events["read"] == 1250)
            process.send_signal(signal.SIGINT)
            assert "1,250 rounds" in process.communicate(timeout=60)[0]
        finally:
            process.kill()
