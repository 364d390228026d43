import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).with_name("examples")
"""The scripts end in .txt, or collecting doctests would import and so run them."""
CONCLUSIONS = {
    "blend_forecasts.py": "less loss than the best candidate",
    "monitor_production.py": "Losing to quick",
    "recommender.py": "Losing to personal",
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py.txt")), ids=lambda path: path.stem)
def test_an_example_runs_to_its_conclusion(path, capsys):
    runpy.run_path(str(path), run_name="__main__")
    assert CONCLUSIONS[path.stem] in capsys.readouterr().out
