"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from strcr.config import PRETRAINED
from strcr.presets import PRESETS


def add_preset(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--preset", metavar="P", help=f"{', '.join(PRESETS)} (default: hour or gpu on CUDA, else quick)"
    )


def add_settings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="extend", nargs="+", default=[], metavar="KEY=VALUE", help="see `strcr settings`"
    )


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default=PRETRAINED,
        metavar="RUN_OR_FILE",
        help="a name from `strcr runs`, base or ppocr; default: pretrained",
    )


def add_hints(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "hints", "What every text is like. Any of these replaces the model's own."
    )
    group.add_argument("--charset", metavar="CHARACTERS", help="all characters that can occur")
    group.add_argument("--pattern", metavar="REGEX", help="a regular expression that every text matches")
    group.add_argument("--lexicon", metavar="FILE", help="every text that can occur, one a line")
    group.add_argument(
        "--no-hints", dest="own_hints", action="store_false", help="ignore the model's own hints"
    )


def hints(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("charset", "pattern", "lexicon", "own_hints")}


def add_hardware(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--precision", default="auto", help="auto, bf16 or fp32")


def add_scoring(parser: ArgumentParser) -> None:
    parser.add_argument(
        "datasets", nargs="+", type=Path, metavar="DATASET", help="an LMDB, a label file, or a folder of them"
    )
    parser.add_argument("--protocol", default="auto", help="auto, 36, 62, 94, letters or exact")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def new_file(name: str) -> Path:
    path = Path(name)
    if path.exists() or not path.parent.is_dir():
        raise ArgumentTypeError(f"{path} must be a new file in an existing folder")
    return path
