"""`strcr settings`."""

from argparse import ArgumentParser, Namespace

from strcr.commands import options
from strcr.config import MOST_CHANGED
from strcr.presets import preset


def add_arguments(parser: ArgumentParser) -> None:
    options.add_preset(parser)


def run(arguments: Namespace) -> int:
    config = preset(arguments.preset)
    meanings = config.meanings()
    groups = {
        heading: [n for n in names if n not in MOST_CHANGED] for heading, names in config.groups().items()
    }
    for heading, names in {"What people change first.": MOST_CHANGED, **groups}.items():
        print(f"# {heading}")
        print("".join(f"{name}={config.shown(name)!r}\n    {meanings[name]}\n" for name in names))
    return 0
