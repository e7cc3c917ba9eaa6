"""`strcr settings`."""

from argparse import ArgumentParser, Namespace

from strcr.commands import options
from strcr.config import preset


def add_arguments(parser: ArgumentParser) -> None:
    options.add_preset(parser)


def run(arguments: Namespace) -> int:
    config = preset(arguments.preset)
    for name, meaning in config.meanings().items():
        print(f"{name}={getattr(config, name)!r}\n    {meaning}")
    return 0
