import os
import shutil
import subprocess
import sys

from streamregret.compiled import cache

KERNEL = "from streamregret.compiled import kernel\n{}\n@kernel\ndef {}(x):\n    return {}\n"
PROGRAM = """
import logging, sys
logging.basicConfig(level="INFO", stream=sys.stdout)
from streamregret.regret.outer import outer
print(outer(1.0))
"""


def test_a_second_process_compiles_only_after_a_kernel_changes(tmp_path):
    package = tmp_path / "streamregret"
    shutil.copytree(cache.PACKAGE / "compiled", package / "compiled")
    shutil.copytree(cache.PACKAGE / "state", package / "state")
    (package / "__init__.py").touch()
    (package / "regret").mkdir()
    imports = "from streamregret.regret.inner import inner"
    (package / "regret/outer.py").write_text(KERNEL.format(imports, "outer", "inner(x)"))

    def run(formula, folder="kernels"):
        (package / "regret/inner.py").write_text(KERNEL.format("", "inner", formula))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / folder)}
        command = [sys.executable, "-B", "-c", PROGRAM]
        output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        assert ("set NUMBA_CACHE_DIR" in output) == (folder != "kernels")
        return "Compiling" in output, float(output.split()[-1])

    assert run("x + 1") == (True, 2)
    assert run("x + 1") == (False, 2)
    assert run("x + 2") == (True, 3)
    (tmp_path / "a file").touch()
    assert run("x + 2", folder="a file/cannot be a folder") == (True, 3)
