"""`strcr download`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the data folder to make or repair")
    parser.add_argument(
        "--from",
        dest="mirror",
        metavar="URL",
        help="a mirror of the authors' test_and_val/ (default: GitHub)",
    )


def run(arguments: Namespace) -> int:
    from strcr.data.download import ORIGIN, SETS, download
    from strcr.data.lmdb_set import LmdbSet

    folder = arguments.folder.expanduser()
    made = download(folder, ORIGIN if arguments.mirror is None else arguments.mirror)
    for name in SETS:
        print(f"{name:<18} {len(LmdbSet(folder / name)):>6,} crops, {'made' if name in made else 'whole'}")
    print(f"{folder} is a data folder. The terms of the original sets apply to it.")
    return 0
