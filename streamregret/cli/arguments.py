"""The commands and their flags. A flag's destination is the job's setting of that name."""

import argparse
import tomllib
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

EXAMPLES = """\
examples:
  streamregret demo
  streamregret run forecasts.csv --target price
  streamregret run models.parquet --served production --key region --window 1h
  streamregret run sales.csv --model models.py:forest --challenger linear=models.py:linear
  streamregret run kafka://localhost:9092/events --listen 127.0.0.1:9108 --checkpoint state
  streamregret serve --learner contextual-bandit --checkpoint state --wait 10m --default-label 0
"""


class Parser(argparse.ArgumentParser):
    """Reports only the flags that were given, so that a job file can supply the rest."""

    def __init__(self, **settings: Any) -> None:
        layout = partial(argparse.RawDescriptionHelpFormatter, max_help_position=28)
        super().__init__(
            **settings,
            argument_default=argparse.SUPPRESS,
            formatter_class=layout,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


class Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # Imported only here, it takes a third off --help.

        print(f"streamregret {version('streamregret')}")
        parser.exit()


class Sources(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, *_: Any, **__: Any) -> None:
        namespace.source = values if len(values) > 1 else values[0]


def parser() -> Parser:
    """The whole command line.

    >>> vars(parser().parse_args(["run", "-", "--window", "500", "--wait", "10m"]))
    {'command': '...:run', 'source': '-', 'windows': [500], 'join.window': '10m'}
    """
    top = Parser(
        prog="streamregret",
        description="Online learning on streams. Finds out whether another model would have done\n"
        "better than the one you served.",
        epilog=EXAMPLES,
    )
    top.add_argument("--version", action=Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, function, usage, summary, add_flags in (
        ("demo", "demos:demo", "[STORY]", "watch a model go bad and be replaced", _demo),
        ("run", "commands:run", "SOURCE...", "learn from files or Kafka, and report regret", _run),
        ("serve", "serve:serve", "--checkpoint STORE", "run a learner as an HTTP service", _serve),
        ("produce", "commands:produce", "FILE TOPIC", "send a file's records to Kafka", _produce),
        ("report", "commands:report", "CHECKPOINT", "print a checkpoint's report", _report),
    ):
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            usage=f"%(prog)s {usage} [options]",
        )
        command.set_defaults(command=f"streamregret.cli.{function}")
        add_flags(command)
    return top


def _group(parser: Parser, title: str, table: str = "") -> Callable[..., object]:
    """A function that adds flags under a title. Their settings may be in a table of the job."""
    group = parser.add_argument_group(title)

    def flag(name: str, value: str | None, help: str, **settings: Any) -> object:
        shape: dict[str, Any] = {"metavar": value} if value else {"action": "store_true"}
        if table:
            settings["dest"] = f"{table}.{settings.get('dest', name.removeprefix('--'))}"
        return group.add_argument(name, help=help, **shape, **settings)

    return flag


def _run(parser: Parser) -> None:
    parser.add_argument(
        "source",
        nargs="*",
        action=Sources,
        metavar="SOURCE",
        help="CSV, JSON, Parquet or .xlsx files, a folder or a 'glob' of them, "
        "- for standard input, or kafka://host:port/topic[,topic]",
    )
    flag = _columns(parser)
    _features(flag)
    flag("--pivot", "NAMES=VALUES", "read a row for each forecast, such as model=forecast")
    flag("--time-format", "FORMAT", "a pattern such as %%d/%%m/%%Y, or days, excel or seconds")

    flag = _group(parser, "historical data whose labels became known later")
    flag("--delay", "SIZE", "hold each label back by some rounds (24) or time (48h)", type=_window)
    flag("--issued", "COLUMN", "when a forecast was made; its label comes at --time")

    flag = _group(parser, "recommendation logs, for --learner logs or a bandit")
    flag("--item", "COLUMN", "the item that was shown (default: item or item_id)")
    flag("--propensity", "COLUMN", "the probability of showing it (default: propensity)")
    flag("--position", "COLUMN", "its place in a list, from 1 (default: position)")
    flag("--cost", "COLUMN", "replaces --target when less is better")
    flag("--items", "FILE", "a table with a row of features for each item")
    flag("--replay", "POLICY", "estimate a bandit's reward; repeatable", action="append")

    _learning(parser)
    flag = _waiting(parser)
    flag("--labels", "SOURCE", "a second source that holds the labels")

    flag = _results(parser)
    flag("--listen", "HOST:PORT", "serve /metrics, /healthz and the live page")
    flag("--output", "SINK", "write predictions to a file, - or kafka://...")
    flag("--weights", "SINK", "write the candidates' weights at each checkpoint")
    flag("--dead-letter", "SINK", "write rejected records, with the reason")

    flag = _group(parser, "checkpoints and Kafka")
    flag("--checkpoint", "STORE", "save state to a directory or kafka://..., and resume from it")
    flag("--checkpoint-every", "SPAN", "the time between checkpoints (default: 5s)")
    flag("--group", "NAME", "share the partitions with this Kafka consumer group")
    flag("--until-end", None, "stop at the end offsets seen on starting")
    flag("--format", "NAME", "the format of Kafka records: json (default) or avro")
    flag("--schema-registry", "URL", "the registry that holds the Avro schemas")
    _reading(parser)
    _settings(parser)


def _serve(parser: Parser) -> None:
    flag = _group(parser, "the service")
    flag("--listen", "HOST:PORT", "the address to serve on (default: 127.0.0.1:8080)")
    flag("--checkpoint", "STORE", "a directory for the state or, with --log, the trainer's")
    flag(
        "--checkpoint-every",
        "SPAN",
        "how often the served learner is updated (default: a quarter of --wait, from 0.5s to 5s)",
    )
    flag("--log", "TOPIC", "log to this kafka://... as one of many replicas; `run` trains on it")
    flag(
        "--token-file",
        "FILE",
        "the token that clients must send, or set STREAMREGRET_TOKEN; needed except on loopback",
        dest="token.file",
    )
    flag("--dead-letter", "SINK", "write the records that the trainer rejects, with the reason")
    flag("--items", "FILE", "the first items to register, with a row of features for each")
    _features(_columns(parser))
    _learning(parser)
    _waiting(parser)
    _settings(parser)


def _features(flag: Callable[..., object]) -> None:
    flag("--segment", "COLUMN", "also report each value, with one learner for all")
    flag("--served", "COLUMN", "compare this column with the others, and do not blend")
    flag("--ignore", "COLUMNS", "leave these columns out", action="extend", type=_names)
    flag("--use", "COLUMNS", "keep these although they look like ids", action="extend", type=_names)


def _learning(parser: Parser) -> None:
    flag = _group(parser, "your own river models")
    flag("--model", "FILE.py:NAME", "a model, or a function that makes one; also module:NAME")
    flag(
        "--challenger",
        "LABEL=FILE.py:NAME",
        "a model to compare with; repeatable",
        action="append",
        type=_challenger,
    )
    flag("--auto-promote", None, "serve the best challenger when the alert fires")

    flag = _group(parser, "learning")
    flag("--learner", "NAME", "blend (default), adaptive, logs, bandit, contextual-bandit, ...")
    flag("--warm-start", "PATH", "start a bandit from the one in a checkpoint or saved file")
    flag("--loss", "NAME", "squared (default), absolute, pinball:0.9, log, brier or 0-1")
    flag("--interval", "LEVEL", "add prediction intervals at a level such as 0.9", type=float)
    flag(
        "--metric",
        "NAME",
        "a river metric to report, such as MAE; repeatable",
        dest="metrics",
        action="append",
    )
    flag("--sample-weight", "COLUMN", "each round's weight, in learning and in the regret")
    flag("--classes", "A,B,C", "the class labels, if the columns do not show them", type=_names)
    flag(
        "--window",
        "SIZE",
        "a rolling window, in rounds (default: 1000) or a span such as 1h; repeatable",
        dest="windows",
        action="append",
        type=_window,
    )
    flag("--switches", "N", "the switches allowed in switching regret (default: 5)", type=int)
    flag("--budget-scope", "SCOPE", "apply --budget to each stream (default) or the whole job")

    flag = _group(parser, "the alert, which fires when a challenger is winning", table="alert")
    flag("--margin", "FRACTION", "by how much it must win (default: 0.05)", type=float)
    flag(
        "--budget",
        "SIZE",
        "the mean rounds or time between false alarms (default: 1000000)",
        type=_window,
    )


def _waiting(parser: Parser) -> Callable[..., object]:
    flag = _group(parser, "labels that come later, under the same --id", table="join")
    flag("--wait", "SPAN", "how long to wait for a label, such as 10m", dest="window")
    flag("--grace", "SPAN", "how far out of order events may arrive")
    flag("--default-label", "VALUE", "the label to use if none comes", dest="default", type=_value)
    return flag


def _produce(parser: Parser) -> None:
    parser.add_argument("source", metavar="FILE", help="any file that `run` reads, or -")
    parser.add_argument("output", metavar="TOPIC", help="kafka://host:port/topic")
    _columns(parser)
    _reading(parser)
    _settings(parser)


def _report(parser: Parser) -> None:
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="a directory or kafka://...")
    flag = _results(parser)
    flag("--listen", "HOST:PORT", "keep reading it, and serve /metrics and the live page")
    _settings(parser)


def _demo(parser: Parser) -> None:
    parser.add_argument(
        "story",
        nargs="?",
        metavar="STORY",
        help="sensors (default): a model goes bad and is replaced; polls: a blend of forecasts; "
        "recommendations: rankers judged from a log",
    )
    parser.add_argument(
        "--serve",
        action="store_true",
        help="with recommendations: run the service, with a simulated shop as its client",
    )
    flag = _results(parser)
    flag("--listen", "HOST:PORT", "default: 127.0.0.1:9108, or a free port if that is taken")
    flag(
        "--seconds",
        "N",
        "how long the story takes (default: 8, or 60 for sensors on a terminal); "
        "with --serve, at least 6",
        type=float,
    )
    flag("--stay", None, "keep serving the page and the metrics until Ctrl-C")


def _columns(parser: Parser) -> Callable[..., object]:
    flag = _group(parser, "columns")
    flag("--target", "COLUMN", "the label (default: y)")
    flag("--time", "COLUMN", "the event's time (default: time, timestamp or date)")
    flag(
        "--id", "COLUMN", "joins a label to its prediction (default: id); also @key or @header.NAME"
    )
    flag("--key", "COLUMN", "give each value its own stream, with its own learner")
    return flag


def _results(parser: Parser) -> Callable[..., object]:
    flag = _group(parser, "results")
    flag("--json", None, "print the report as JSON")
    flag("--html", "FILE", "save the report as one self-contained page")
    return flag


def _reading(parser: Parser) -> None:
    flag = _group(parser, "text files")
    flag("--encoding", "NAME", "the text encoding (default: UTF-8)")
    flag("--decimal", "MARK", "the decimal mark, . or , (default: detected)", choices=[".", ","])


def _settings(parser: Parser) -> None:
    flag = _group(parser, "settings")
    flag("--config", "FILE", "a TOML job file, which flags override")
    flag(
        "--set",
        "NAME=VALUE",
        "override a setting, such as limits.keys=50000; repeatable",
        action="append",
        type=_setting,
    )


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _challenger(text: str) -> tuple[str, str]:
    label, _, address = text.rpartition("=")
    return label.strip() or address.rpartition(":")[2], address


def _window(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def _setting(text: str) -> tuple[str, Any]:
    name, equals, written = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), _value(written)


def _value(text: str) -> Any:
    """A value as TOML would read it, or else the text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
