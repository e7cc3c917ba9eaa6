"""`strcr export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from strcr.commands import options
from strcr.errors import StrcrError


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_hints(parser)
    parser.add_argument(
        "out", type=Path, metavar="OUT.onnx", help="or OUT.safetensors, for a model file of half the size"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace OUT.onnx and strcr_reader/ if they exist"
    )


def run(arguments: Namespace) -> int:
    from strcr.convert.export import export_onnx
    from strcr.convert.loading import load_model
    from strcr.convert.reader_copy import READER
    from strcr.hints import with_hints
    from strcr.model.file import save_in_half_precision

    out: Path = arguments.out.expanduser()
    model = load_model(arguments.model)
    if out.suffix.lower() == ".safetensors":
        if arguments.charset or arguments.pattern or arguments.lexicon or not arguments.own_hints:
            raise StrcrError("A model file keeps its own hints. To give it others, export it as .onnx.")
        if out.exists() and not arguments.overwrite:
            raise StrcrError(f"{out} exists. Choose another name, or pass --overwrite.")
        save_in_half_precision(model, out)
        print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB), with its weights rounded to fp16.")
        return 0
    description = with_hints(model.description, **options.hints(arguments))
    export_onnx(model, out, overwrite=arguments.overwrite, description=description)
    size = f"{out.stat().st_size / 1e6:.1f} MB"
    print(f"Wrote {out} ({size}), checked against PyTorch, and its reader {out.with_name(READER)}.")
    return 0
