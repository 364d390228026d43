import os
import subprocess
import sys

import pytest

MODULES = {
    "outer": "from middle import middle\n@kernel\ndef outer(x):\n    return middle(x)",
    "middle": "import inner\n@kernel\ndef middle(x):\n    return inner.inner(x)",
    "inner": "import constants\n@kernel\ndef inner(x):\n    return x + constants.STEP",
    "constants": "STEP = 1.0",
}
PROGRAM = """
import logging, sys
logging.basicConfig(level="INFO", stream=sys.stdout)
from outer import outer
print(outer(3.0))
"""


@pytest.fixture
def run(tmp_path):
    """Runs a user's program in a new process, and gives what it logged and its result."""

    def run(old="", new="", folder="kernels"):
        for name, text in MODULES.items():
            source = f"from streamregret.compiled import kernel\n{text.replace(old, new)}\n"
            (tmp_path / f"{name}.py").write_text(source)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / folder)}
        command = [sys.executable, "-B", "-c", PROGRAM]
        output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        *logged, result = output.splitlines()
        return "".join(logged), float(result)

    return run


def test_a_second_process_compiles_only_after_an_edit_to_what_a_kernel_uses(run):
    logged, result = run()
    assert "Compiling" in logged and result == 4
    assert run() == ("", 4)
    assert run("x + constants", "x * constants") == (logged, 3)
    assert run("STEP = 1.0", "STEP = 2.0") == (logged, 5)


def test_with_nowhere_to_write_it_compiles_and_says_what_to_set(run, tmp_path):
    (tmp_path / "a file").touch()
    logged, result = run(folder="a file/cannot be a folder")
    assert "set NUMBA_CACHE_DIR" in logged and result == 4
