"""The `strcr` command. Each subcommand imports what it needs, so `--help` and mistakes answer at once."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from strcr.config import PRESETS, Config, parse_assignments, preset
from strcr.errors import StrcrError

_ONE_LINE = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def _train(arguments: argparse.Namespace) -> int:
    if arguments.data == "":
        raise StrcrError("--data is empty. Leave it out to train on simulated data.")
    settings: dict[str, object] = {"data": arguments.data, **parse_assignments(arguments.set)}
    config = preset(arguments.preset, **settings)

    from strcr.data.batches import describe_skips
    from strcr.training.train import train

    run = train(config.supervised_twin() if arguments.supervised else config, arguments.out)
    print(run.results)
    if run.simulated:
        print("The data is simulated: these scores say nothing about real images. Give --data to use yours.")
    for role, skipped in run.summary["skipped"].items():
        if skipped:
            print(f"skipped {role} crops: {describe_skips(skipped)}")
    print(f"run: {run.folder}")
    return 0


def _eval(arguments: argparse.Namespace) -> int:
    protocol = Config().replace(protocol=arguments.protocol).protocol

    from strcr.data.folder import sets_to_score
    from strcr.evaluation.scoring import evaluate
    from strcr.training.run import load

    sets = sets_to_score(arguments.datasets)
    results = evaluate(load(arguments.model, arguments.device, arguments.precision), sets, protocol)
    if arguments.readings:
        with arguments.readings.open("xb") as file:
            results.write_readings(file)
    print(json.dumps(results.as_json(), indent=1) if arguments.json else results)
    return 0


def _read(arguments: argparse.Namespace) -> int:
    from strcr.data.image_files import find_images

    paths = find_images(arguments.images)

    from strcr.progress import progress_bar
    from strcr.training.run import load

    reader, failed = load(arguments.model, arguments.device, arguments.precision), False
    with progress_bar("reading", len(paths), "image") as bar:
        for path, word in zip(paths, reader.stream(paths), strict=True):
            if word.problem:
                failed = True
                print(f"strcr: cannot read {path}: {word.problem}.", file=sys.stderr)
            else:
                print(f"{str(path).translate(_ONE_LINE)}\t{word.text}\t{word.confidence:.4f}")
            bar.update(0 if sys.stdout.isatty() else 1)  # on a terminal, the lines are the progress
    return int(failed)


def _report(arguments: argparse.Namespace) -> int:
    try:
        from strcr.workbench.reports.build import build_reports
    except ModuleNotFoundError as error:
        raise StrcrError(f"Reports need {error.name}: install strcr with its [notebooks] extra.") from None
    for path in build_reports(arguments.notebooks, arguments.out, dict(arguments.parameter)):
        print(path, flush=True)
    return 0


def _init(arguments: argparse.Namespace) -> int:
    from strcr.project import create_project

    kept = create_project(arguments.folder)
    for path in kept:
        print(f"Kept your {path}, which differs from this version's.")
    print(f"Open {arguments.folder / 'notebooks' / 'start_here.ipynb'} in JupyterLab.")
    return 0


def _settings(arguments: argparse.Namespace) -> int:
    config = preset(arguments.preset)
    for name, meaning in config.meanings().items():
        print(f"{name}={getattr(config, name)!r}\n    {meaning}")
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="strcr", description="Semi-supervised scene text recognition.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[[argparse.Namespace], int], summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(action.__name__.lstrip("_"), help=summary, description=summary)
        subparser.set_defaults(action=action)
        return subparser

    train = command(_train, "Train a model and score it. Run it again to resume.")
    evaluate = command(_eval, "Score a model on labeled LMDB sets.")
    read = command(_read, "Read word crops, and print path, text and confidence.")
    report = command(_report, "Execute notebooks where needed, and export them as HTML.")
    init = command(_init, "Copy the notebooks into a folder.")
    settings = command(_settings, "List every setting with its value in a preset.")
    for subparser in (train, settings):
        subparser.add_argument(
            "--preset", metavar="P", help=f"{', '.join(PRESETS)} (default: gpu on CUDA, else quick)"
        )
    for subparser in (evaluate, read):
        subparser.add_argument("--model", required=True, metavar="RUN_OR_FILE")
        subparser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
        subparser.add_argument("--precision", default="auto", help="auto, bf16 or fp32")
    train.add_argument("--data", metavar="DIR", help="a data folder (default: simulated data)")
    train.add_argument("--out", metavar="RUN", help="the run's folder (default: one under runs/)")
    train.add_argument("--supervised", action="store_true", help="train the supervised twin")
    train.add_argument(
        "--set", action="extend", nargs="+", default=[], metavar="KEY=VALUE", help="see `strcr settings`"
    )
    evaluate.add_argument(
        "datasets", nargs="+", type=Path, metavar="DATASET", help="an LMDB, or a folder of them"
    )
    evaluate.add_argument("--protocol", default="auto", help="auto, 36, 62, 94 or exact")
    evaluate.add_argument("--json", action="store_true", help="print the scores as JSON")
    evaluate.add_argument(
        "--readings", type=_new_file, metavar="FILE", help="save each crop's reading as JSON lines"
    )
    read.add_argument("images", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    report.add_argument("notebooks", nargs="+", type=Path, metavar="NOTEBOOK")
    report.add_argument("--out", type=Path, metavar="DIR", help="default: reports/")
    report.add_argument("-p", "--parameter", action="append", nargs=2, default=[], metavar=("NAME", "VALUE"))
    init.add_argument("folder", type=Path, metavar="DIR")
    return parser


def _new_file(name: str) -> Path:
    path = Path(name)
    if path.exists() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{path} must be a new file in an existing folder")
    return path


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.action(arguments))
    except BrokenPipeError:  # as in `strcr read ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (StrcrError, OSError) as error:
        print(f"strcr: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nstrcr: stopped. Training resumes when you run the same command again.", file=sys.stderr)
        return 130
