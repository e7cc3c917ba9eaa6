"""`strcr report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from strcr.errors import StrcrError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("notebooks", nargs="+", type=Path, metavar="NOTEBOOK")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: reports/")
    parser.add_argument("-p", "--parameter", action="append", nargs=2, default=[], metavar=("NAME", "VALUE"))


def run(arguments: Namespace) -> int:
    try:
        from strcr.workbench.reports.build import build_reports
    except ModuleNotFoundError as error:
        raise StrcrError(f"Reports need {error.name}: install strcr with its [notebooks] extra.") from None
    for path in build_reports(arguments.notebooks, arguments.out, dict(arguments.parameter)):
        print(path, flush=True)
    return 0
