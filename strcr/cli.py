"""The `strcr` command. Only the chosen subcommand's module is imported."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from strcr.errors import StrcrError

COMMANDS = {  # name: its module in strcr.commands, and its summary
    "harvest": ("harvest", "Find the words in photos, and store them as unlabeled crops."),
    "import": ("import_", "Store a folder of crops, or the crops of a label file, as an LMDB."),
    "download": ("download", "Make a data folder from the public benchmarks."),
    "synth": ("synth", "Render labeled words into an LMDB."),
    "audit": ("audit", "Check data for odd crops, foreign characters, duplicates and test leaks."),
    "train": ("train", "Train a model and score it. Run it again to resume."),
    "runs": ("runs", "List, name and remove runs."),
    "eval": ("eval", "Score a model on labeled crops."),
    "compare": ("compare", "Compare two models, or files of readings, on the same labeled crops."),
    "read": ("read", "Read word crops, and print path, text and confidence."),
    "export": ("export", "Write a model as ONNX."),
    "report": ("report", "Execute notebooks where needed, and export them as HTML."),
    "clean": ("clean", "Delete the caches of decoded and rendered crops."),
    "init": ("init", "Copy the notebooks into a folder."),
    "settings": ("settings", "List a preset's settings, the most used first."),
}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="strcr", description="Semi-supervised scene text recognition.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name in argv[:1]:
            module = importlib.import_module(f"strcr.commands.{module_name}")
            module.add_arguments(subparser)
            subparser.set_defaults(action=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # a label may be in a script that the terminal lacks
    try:
        return int(arguments.action(arguments))
    except BrokenPipeError:  # as in `strcr read ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (StrcrError, OSError) as error:
        print(f"strcr: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        resumes = " Training resumes when you run the same command again." * (arguments.command == "train")
        print(f"\nstrcr: stopped.{resumes}", file=sys.stderr)
        return 130
