"""`strcr clean`."""

from argparse import ArgumentParser, Namespace

from strcr.storage import cache_folder, describe_bytes


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Runs, models and datasets are never touched. A cache is built again when it is needed."


def run(arguments: Namespace) -> int:
    from strcr.data.cache_folders import clean

    freed, in_use = clean()
    print(f"Freed {describe_bytes(freed)} in {cache_folder()}.")
    if in_use:
        print(f"Caches kept because they are in use: {in_use}.")
    return 0
