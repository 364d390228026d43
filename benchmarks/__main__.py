"""Print the tables of every module in this package that has `run(options)`."""

import argparse
import importlib
from pathlib import Path

from benchmarks.harness import Options


def main() -> None:
    modules = sorted(Path(__file__).parent.glob("[!_]*.py"))
    names = [path.stem for path in modules if "\ndef run(" in path.read_text()]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(names)}; default: all")
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--full", action="store_true", help="add the sizes that take minutes")
    parser.add_argument("--table", default="", help="print only tables with this in their title")
    arguments = parser.parse_args()
    for name in arguments.names or names:
        module = importlib.import_module(f"benchmarks.{name}")
        for table in module.run(Options(arguments.data, arguments.full)):
            if arguments.table.lower() in table.title.lower():
                print(table, flush=True)


if __name__ == "__main__":
    main()
