"""`strcr compare`."""

import json
from argparse import ArgumentParser, Namespace

from strcr.commands import options
from strcr.config import Config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("before", metavar="A", help="a model, or a file of image names and readings")
    parser.add_argument("after", metavar="B", help="another; differences are B minus A")
    options.add_scoring(parser)
    options.add_hardware(parser)


def run(arguments: Namespace) -> int:
    protocol = Config().replace(protocol=arguments.protocol).protocol

    from strcr.data.folder import sets_to_score
    from strcr.evaluation.comparing import compare

    sets = sets_to_score(arguments.datasets)
    verdict = compare(
        arguments.before, arguments.after, sets, protocol, arguments.device, arguments.precision
    )
    print(json.dumps(verdict.as_json(), indent=1) if arguments.json else verdict)
    return 0
