"""`strcr read`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from strcr.commands import options

_ONE_LINE = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")


def run(arguments: Namespace) -> int:
    from strcr.data.image_files import find_images

    paths = find_images(arguments.images)

    from strcr.evaluation.recognizer import Recognizer
    from strcr.progress import progress_bar

    recognizer, failed = Recognizer.load(arguments.model, arguments.device, arguments.precision), False
    with progress_bar("reading", len(paths), "image") as bar:
        for path, word in zip(paths, recognizer.stream(paths), strict=True):
            if word.problem:
                failed = True
                print(f"strcr: cannot read {path}: {word.problem}.", file=sys.stderr)
            else:
                print(f"{str(path).translate(_ONE_LINE)}\t{word.text}\t{word.confidence:.4f}")
            bar.update(0 if sys.stdout.isatty() else 1)  # on a terminal, the lines are the progress
    return int(failed)
