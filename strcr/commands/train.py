"""`strcr train`."""

from argparse import ArgumentParser, Namespace

from strcr.commands import options
from strcr.config import Config, parse_assignments
from strcr.errors import StrcrError
from strcr.presets import preset
from strcr.run_names import find_run
from strcr.training.run import Run


def add_arguments(parser: ArgumentParser) -> None:
    options.add_preset(parser)
    parser.add_argument(
        "--data", metavar="DIR", help="a data folder, or unlabeled crops (default: simulated data)"
    )
    parser.add_argument("--out", metavar="RUN", help="the run's folder (default: one under runs/)")
    parser.add_argument("--supervised", action="store_true", help="train the supervised twin")
    options.add_settings(parser)
    parser.add_argument("--resume", metavar="RUN", help="go on with a run, by its own settings")


def run(arguments: Namespace) -> int:
    config = _config(arguments)

    from strcr.data.batches import describe_skips
    from strcr.training.ranks import Ranks
    from strcr.training.train import train
    from strcr.training.verdict import judge

    run = train(config, find_run(arguments.resume) if arguments.resume else arguments.out)
    if not Ranks.launched().leads:
        return 0
    print(run.results if run.tested_on else "The data has no test set, so there is no score.")
    if run.simulated:
        print("The data is simulated: these scores say nothing about real images. Give --data to use yours.")
    for role, skipped in run.summary["skipped"].items():
        if skipped:
            print(f"skipped {role} crops: {describe_skips(skipped)}")
    if config.start_from:
        print(f"\n{judge(run, config)}\n")
    print(f"run: {run.folder}")
    return 0


def _config(arguments: Namespace) -> Config:
    settings = parse_assignments(arguments.set)
    if arguments.data == "":
        raise StrcrError("--data is empty. Leave it out to train on simulated data.")
    if arguments.data and settings.setdefault("data", arguments.data) != arguments.data:
        raise StrcrError("--data and --set data= name different folders. Give one of them.")
    if arguments.resume:
        if arguments.preset or arguments.out:
            raise StrcrError(
                "--resume takes the run's own settings and folder. Leave out --preset and --out."
            )
        config = Run(find_run(arguments.resume)).config.replace(**settings)
    else:
        config = preset(arguments.preset, **settings)
    return config.supervised_twin() if arguments.supervised else config
