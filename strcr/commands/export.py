"""`strcr export`."""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from strcr.commands import options
from strcr.errors import StrcrError


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("out", type=Path, metavar="OUT.onnx")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT.onnx if it exists")


def run(arguments: Namespace) -> int:
    out: Path = arguments.out.expanduser()
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise StrcrError(f"Name a file that ends in .onnx, not {out}.")
    if out.exists() and not arguments.overwrite:
        raise StrcrError(f"{out} exists. Choose another name, or pass --overwrite.")
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise StrcrError("Exporting needs onnx and onnxruntime: pip install 'strcr[export]'.")

    from strcr.convert.export import export_onnx
    from strcr.convert.loading import load_model

    model = load_model(arguments.model)
    out.parent.mkdir(parents=True, exist_ok=True)
    export_onnx(model, out)
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB), and checked it against PyTorch.")
    return 0
