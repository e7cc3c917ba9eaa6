"""`strcr import`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from strcr.data.importing import import_crops


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE", help="a folder of crops, or a label file")
    parser.add_argument("dest", type=Path, metavar="DEST", help="the folder of the new LMDB")
    parser.add_argument("--images", type=Path, metavar="DIR", help="where the label file's images are")
    parser.add_argument(
        "--label-column", metavar="NAME", help="the labels' column or field, by name or number"
    )
    parser.add_argument("--unlabeled", action="store_true", help="store the images only")
    parser.add_argument("--overwrite", action="store_true", help="replace the LMDB in DEST")


def run(arguments: Namespace) -> int:
    imported = import_crops(
        arguments.source,
        arguments.dest,
        images=arguments.images,
        label_column=arguments.label_column,
        labeled=not arguments.unlabeled,
        overwrite=arguments.overwrite,
    )
    kind = "labeled" if imported.first_labels else "unlabeled"
    print(f"Stored {imported.count:,} {kind} crops from {imported.origin} in {arguments.dest}.")
    if imported.first_labels:
        print(f"The first labels: {', '.join(map(repr, imported.first_labels))}")
    if rejected := imported.rejections.counts.total():
        print(f"Rejected {rejected:,}:\n{imported.rejections}", file=sys.stderr)
    for note in imported.unused:
        print(note, file=sys.stderr)
    return 0
