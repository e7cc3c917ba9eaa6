"""`strcr eval`."""

import json
from argparse import ArgumentParser, Namespace

from strcr.commands import options
from strcr.config import Config


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_hints(parser)
    options.add_hardware(parser)
    options.add_scoring(parser)
    parser.add_argument(
        "--readings", type=options.new_file, metavar="FILE", help="save each crop's reading as JSON lines"
    )


def run(arguments: Namespace) -> int:
    protocol = Config().replace(protocol=arguments.protocol).protocol

    from strcr.data.folder import sets_to_score
    from strcr.evaluation.recognizer import Recognizer
    from strcr.evaluation.scoring import evaluate
    from strcr.storage import atomic_write

    sets = sets_to_score(arguments.datasets)
    results = evaluate(
        Recognizer.load(arguments.model, arguments.device, arguments.precision, **options.hints(arguments)),
        sets,
        protocol,
    )
    if arguments.readings:
        with atomic_write(arguments.readings) as file:
            results.write_readings(file)
    print(json.dumps(results.as_json(), indent=1) if arguments.json else results)
    return 0
