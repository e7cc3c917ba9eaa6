"""`strcr audit`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from strcr.commands import options
from strcr.config import parse_assignments
from strcr.presets import preset


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a data folder, or a single dataset")
    options.add_preset(parser)
    options.add_settings(parser)
    parser.add_argument("--json", action="store_true", help="print every finding as JSON")


def run(arguments: Namespace) -> int:
    # Choosing a preset by the hardware would import torch, and those two agree on all that matters here.
    config = preset(arguments.preset or "quick", **parse_assignments(arguments.set))

    from strcr.data.audit import audit

    found = audit(arguments.data, config)
    print(json.dumps(found.as_json(), indent=1) if arguments.json else found)
    return 0
