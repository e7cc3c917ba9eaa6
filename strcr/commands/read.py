"""`strcr read`."""

import gc
import itertools
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

from strcr.commands import options
from strcr.errors import StrcrError
from strcr.evaluation.formats import FORMATS, Corners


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
    parser.add_argument("--photos", action="store_true", help="find and read the words in whole photos")
    parser.add_argument("--lines", action="store_true", help="with --photos, keep lines whole")


def run(arguments: Namespace) -> int:
    from strcr.evaluation.inputs import list_inputs

    out: Path | None = arguments.out
    suffix = out.suffix[1:].lower() if out else ""
    if suffix in ("xlsx", "xls", "ods"):
        raise StrcrError(f"{out} would not be a workbook. For a spreadsheet, name a file that ends in .csv.")
    if arguments.lines and not arguments.photos:
        raise StrcrError("--lines is for the lines found in photos. Add --photos, or leave it out.")
    count, inputs = list_inputs(arguments.inputs)

    gc.disable()  # collecting among torch's many objects, now and at exit, would take longer than an image
    from strcr.evaluation.recognizer import Recognizer
    from strcr.portable.words import Word
    from strcr.progress import progress_bar
    from strcr.storage import atomic_write

    gc.freeze()
    gc.enable()
    recognizer = Recognizer.load(
        arguments.model, arguments.device, arguments.precision, **options.hints(arguments)
    )
    failed = False
    line, header, photo_header = FORMATS.get(
        arguments.format or {"json": "jsonl"}.get(suffix, suffix), FORMATS["tsv"]
    )
    inputs, ahead = itertools.tee(inputs)
    images = (each.image for each in ahead)
    readings: Iterator[list[tuple[Word, Corners]]] = ([(word, None)] for word in recognizer.stream(images))
    if arguments.photos:
        from strcr.evaluation.photo_reading import stream_photos

        readings, header = stream_photos(images, recognizer, arguments.lines), photo_header
    with (
        atomic_write(out) if out else nullcontext(sys.stdout.buffer) as file,
        progress_bar("reading", count, "image") as bar,
    ):
        on_terminal = file.isatty()
        file.write(header.encode())
        for each, found in zip(inputs, readings, strict=True):
            for word, box in found:
                word = word._replace(path=each.name, problem=each.problem or word.problem)
                if word.problem:
                    failed = True
                    part = f"the text at {box[0]} in " if box else ""
                    print(f"strcr: cannot read {part}{each.name}: {word.problem}.", file=sys.stderr)
                file.write(line(word, box).encode(errors="backslashreplace"))  # a name need not be UTF-8
            if on_terminal:  # there, the lines are the progress
                file.flush()
            else:
                bar.update()
        file.flush()
    return int(failed)
