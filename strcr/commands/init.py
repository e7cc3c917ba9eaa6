"""`strcr init`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")


def run(arguments: Namespace) -> int:
    from strcr.project import create_project

    kept = create_project(arguments.folder)
    for path in kept:
        print(f"Kept your {path}, which differs from this version's.")
    print(f"Open {arguments.folder / 'notebooks' / 'start_here.ipynb'} in JupyterLab.")
    return 0
