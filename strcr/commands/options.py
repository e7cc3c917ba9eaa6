"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from strcr.config import PRETRAINED
from strcr.presets import PRESETS


def add_preset(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--preset", metavar="P", help=f"{', '.join(PRESETS)} (default: gpu on CUDA, else quick)"
    )


def add_settings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="extend", nargs="+", default=[], metavar="KEY=VALUE", help="see `strcr settings`"
    )


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", default=PRETRAINED, metavar="RUN_OR_FILE", help="or ppocr; default: strcr's own model"
    )


def add_hardware(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--precision", default="auto", help="auto, bf16 or fp32")


def new_file(name: str) -> Path:
    path = Path(name)
    if path.exists() or not path.parent.is_dir():
        raise ArgumentTypeError(f"{path} must be a new file in an existing folder")
    return path
