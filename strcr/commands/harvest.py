"""`strcr harvest`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, metavar="PHOTOS", help="a folder of photos, or one photo")
    parser.add_argument("dest", type=Path, metavar="DEST", help="a new LMDB, such as my_data/unlabeled")
    parser.add_argument(
        "--detector", type=Path, metavar="FILE", help="a DB text detector in ONNX (default: PP-OCRv6's)"
    )
    parser.add_argument("--lines", action="store_true", help="keep lines whole, instead of words")
    parser.add_argument("--overwrite", action="store_true", help="replace an LMDB at DEST")


def run(arguments: Namespace) -> int:
    from strcr.data.harvest import harvest

    result = harvest(
        arguments.photos, arguments.dest, arguments.detector, arguments.overwrite, arguments.lines
    )
    for error in result.unreadable.values():
        print(f"strcr: {error}", file=sys.stderr)
    print(result, *result.notes, sep="\n")
    return 0
