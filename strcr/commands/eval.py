"""`strcr eval`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from strcr.commands import options
from strcr.config import Config


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_hints(parser)
    options.add_hardware(parser)
    parser.add_argument(
        "datasets", nargs="+", type=Path, metavar="DATASET", help="an LMDB, a label file, or a folder of them"
    )
    parser.add_argument("--protocol", default="auto", help="auto, 36, 62, 94, letters or exact")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")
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
