"""`strcr synth`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from strcr.commands.options import add_settings
from strcr.config import Config, parse_assignments
from strcr.data.rendered_lmdb import store_rendered
from strcr.errors import StrcrError

DEFAULT_COUNT = 100_000
OPTIONS = {  # settings that are plain options too
    "seed": ("S", "another seed gives other words (default: 0)"),
    "charset": ("TEXT", "the characters of the labels (default: printable ASCII)"),
    "fonts": ("PATH", "a font file, or a folder of them"),
    "words": ("FILE", "a text file with a word or phrase a line"),
    "backgrounds": ("PATH", "an image, or a folder of them"),
}
SETTINGS = (*OPTIONS, "max_length", "image_size", "rendering", "rendered_words")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dest", type=Path, metavar="DEST", help="the folder of the new LMDB")
    parser.add_argument(
        "--count", type=int, metavar="N", help=f"words to render (default: {DEFAULT_COUNT:,})"
    )
    for name, (metavar, meaning) in OPTIONS.items():
        parser.add_argument(f"--{name}", metavar=metavar, help=meaning)
    add_settings(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace the LMDB in DEST")


def run(arguments: Namespace) -> int:
    options = {name: value for name in OPTIONS if (value := getattr(arguments, name)) is not None}
    settings = parse_assignments(arguments.set)
    config = Config(rendered_words=DEFAULT_COUNT, rendering="harsh")
    if unused := [name for name in settings if name not in SETTINGS and hasattr(config, name)]:
        raise StrcrError(f"{unused[0]} has no effect on rendered words. synth takes: {', '.join(SETTINGS)}.")
    for name, option in {"rendered_words": "count", **{name: name for name in OPTIONS}}.items():
        if name in settings and getattr(arguments, option) is not None:
            raise StrcrError(f"--set {name} has no effect beside --{option}. Leave one of them out.")
    config = config.replace(**settings | options)
    count = config.rendered_words if arguments.count is None else arguments.count
    store_rendered(arguments.dest, count, config, arguments.overwrite)
    print(f"Stored {count:,} rendered words in {arguments.dest}.")
    return 0
