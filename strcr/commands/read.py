"""`strcr read`."""

import gc
import itertools
import sys
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from strcr.commands import options
from strcr.errors import StrcrError
from strcr.evaluation.formats import FORMATS


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_hints(parser)
    options.add_hardware(parser)
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="an image, a folder, an LMDB or a label file"
    )
    parser.add_argument(
        "--format", type=str.lower, choices=FORMATS, help="default: as the name of --out ends, or else tsv"
    )
    parser.add_argument("--out", type=options.new_file, metavar="FILE", help="write to this new file")


def run(arguments: Namespace) -> int:
    from strcr.evaluation.inputs import list_inputs

    out: Path | None = arguments.out
    suffix = out.suffix[1:].lower() if out else ""
    if suffix in ("xlsx", "xls", "ods"):
        raise StrcrError(f"{out} would not be a workbook. For a spreadsheet, name a file that ends in .csv.")
    count, inputs = list_inputs(arguments.inputs)

    gc.disable()  # collecting among torch's many objects, now and at exit, would take longer than an image
    from strcr.evaluation.recognizer import Recognizer
    from strcr.progress import progress_bar
    from strcr.storage import atomic_write

    gc.freeze()
    gc.enable()
    recognizer = Recognizer.load(
        arguments.model, arguments.device, arguments.precision, **options.hints(arguments)
    )
    failed = False
    line, header = FORMATS.get(arguments.format or {"json": "jsonl"}.get(suffix, suffix), FORMATS["tsv"])
    inputs, ahead = itertools.tee(inputs)
    with (
        atomic_write(out) if out else nullcontext(sys.stdout.buffer) as file,
        progress_bar("reading", count, "image") as bar,
    ):
        on_terminal = file.isatty()
        file.write(header.encode())
        for each, word in zip(inputs, recognizer.stream(each.image for each in ahead), strict=True):
            word = word._replace(path=each.name, problem=each.problem or word.problem)
            if word.problem:
                failed = True
                print(f"strcr: cannot read {each.name}: {word.problem}.", file=sys.stderr)
            file.write(line(word).encode(errors="backslashreplace"))  # a file's name need not be UTF-8
            if on_terminal:  # there, the lines are the progress
                file.flush()
            else:
                bar.update()
        file.flush()
    return int(failed)
