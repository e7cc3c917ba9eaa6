"""`strcr export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from strcr.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_hints(parser)
    parser.add_argument("out", type=Path, metavar="OUT.onnx")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace OUT.onnx and strcr_reader/ if they exist"
    )


def run(arguments: Namespace) -> int:
    from strcr.convert.export import export_onnx
    from strcr.convert.loading import load_model
    from strcr.convert.reader_copy import READER
    from strcr.hints import with_hints

    out: Path = arguments.out.expanduser()
    model = load_model(arguments.model)
    description = with_hints(model.description, **options.hints(arguments))
    export_onnx(model, out, overwrite=arguments.overwrite, description=description)
    size = f"{out.stat().st_size / 1e6:.1f} MB"
    print(f"Wrote {out} ({size}), checked against PyTorch, and its reader {out.with_name(READER)}.")
    return 0
