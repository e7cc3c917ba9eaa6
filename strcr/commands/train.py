"""`strcr train`."""

from argparse import ArgumentParser, Namespace

from strcr.commands import options
from strcr.config import parse_assignments
from strcr.errors import StrcrError
from strcr.presets import preset


def add_arguments(parser: ArgumentParser) -> None:
    options.add_preset(parser)
    parser.add_argument(
        "--data", metavar="DIR", help="a data folder, or unlabeled crops (default: simulated data)"
    )
    parser.add_argument("--out", metavar="RUN", help="the run's folder (default: one under runs/)")
    parser.add_argument("--supervised", action="store_true", help="train the supervised twin")
    options.add_settings(parser)


def run(arguments: Namespace) -> int:
    if arguments.data == "":
        raise StrcrError("--data is empty. Leave it out to train on simulated data.")
    settings: dict[str, object] = {"data": arguments.data, **parse_assignments(arguments.set)}
    config = preset(arguments.preset, **settings)

    from strcr.data.batches import describe_skips
    from strcr.training.ranks import Ranks
    from strcr.training.train import train

    run = train(config.supervised_twin() if arguments.supervised else config, arguments.out)
    if not Ranks.launched().leads:
        return 0
    print(run.results if run.tested_on else "The data has no test set, so there is no score.")
    if run.simulated:
        print("The data is simulated: these scores say nothing about real images. Give --data to use yours.")
    for role, skipped in run.summary["skipped"].items():
        if skipped:
            print(f"skipped {role} crops: {describe_skips(skipped)}")
    print(f"run: {run.folder}")
    return 0
