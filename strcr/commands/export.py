"""`strcr export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from strcr.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("out", type=Path, metavar="OUT.onnx")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT.onnx if it exists")


def run(arguments: Namespace) -> int:
    from strcr.convert.export import export_onnx
    from strcr.convert.loading import load_model

    out: Path = arguments.out.expanduser()
    export_onnx(load_model(arguments.model), out, overwrite=arguments.overwrite)
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB), and checked it against PyTorch.")
    return 0
