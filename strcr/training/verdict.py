"""A run against its start model, as that could have been used with no training."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from strcr.config import Config
from strcr.convert.loading import load_model
from strcr.data.folder import Data
from strcr.errors import StrcrError
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.scoring import Outcome, Results, evaluate
from strcr.evaluation.verdict import Side, Verdict
from strcr.hints import lexicon_entries
from strcr.storage import digest, write_json
from strcr.training.run import START_READINGS, Run
from strcr.training.start import weights_fingerprint

START_FORMAT = 1
START_KEPT = (
    "The start model was kept: no checkpoint beat it on the validation set, so training gained nothing."
)
NO_TEST_SET = (
    "There are no labeled test crops, so the result's accuracy is unknown, and so is whether training "
    "helped: it raises confidence either way. To find out, label a few hundred crops with the labelling "
    "widget in the own_data notebook, or put labeled ones in the data folder's test/, and run this again."
)


class StartLost(StrcrError):
    """The start model has changed or gone since training."""


class NoVerdict(NamedTuple):
    reasons: list[str]

    def findings(self) -> list[str]:
        return self.reasons

    def __str__(self) -> str:
        return "\n".join(self.reasons)


def judge(run: Run, config: Config | None = None, data: Data | None = None) -> Verdict | NoVerdict:
    """`config` is the run's own, unless given: it may know where the start model and data are now."""
    config = config or run.config
    if not config.start_from:
        return NoVerdict(["This run has no start model to be compared with."])
    notes = [START_KEPT] if run.summary["chosen_step"] == 0 else []
    if not run.tested_on:
        return NoVerdict([*notes, NO_TEST_SET])
    lexicon = config.lexicon and sorted(lexicon_entries(config.lexicon))
    hints = [config.charset, config.pattern, lexicon]
    key = digest([run.manifest["data"]["start"], hints, run.tested_on, run.results.protocol])
    try:
        sides, remarks = _stored(run, key) or _read_and_store(run, key, config, data or Data(config))
    except StartLost as error:
        return NoVerdict([*notes, str(error)])
    return Verdict([*sides, Side("the result", run.results)], notes + remarks)


def load_start(run: Run, config: Config) -> Recognizer:
    _start_charset(run, config)
    return _recognizer(config)


def _recognizer(config: Config, **hints: Any) -> Recognizer:
    return Recognizer.load(str(config.start_from), config.device, config.precision, **hints)


def _start_charset(run: Run, config: Config) -> str:
    """Raises StartLost unless the model at `start_from` is the one that the run started from."""
    try:
        model = load_model(str(config.start_from))
    except StrcrError as error:
        raise StartLost(f"The start model is gone, so the result is not compared with it. {error}") from None
    if weights_fingerprint(model) != run.manifest["data"]["start"]:
        raise StartLost(
            f"The start model {config.start_from} has changed since training, so the result is not compared "
            "with it. `strcr compare` compares any two models."
        )
    return model.architecture.charset


def start_hints(config: Config, start_charset: str) -> dict[str, Any]:
    """A charset that only adds characters tells the start model nothing."""
    charset = config.charset if set(start_charset) - set(config.charset) else None
    hints = {"charset": charset, "pattern": config.pattern, "lexicon": config.lexicon}
    return {name: hint for name, hint in hints.items() if hint}


def _read_and_store(run: Run, key: str, config: Config, data: Data) -> tuple[list[Side], list[str]]:
    if run.tested_on != {name: test.fingerprint for name, test in data.tests.items()}:
        raise StrcrError(f"The test sets have changed since {run.folder} was scored. Train it again first.")
    hints, protocol = start_hints(config, _start_charset(run, config)), run.results.protocol
    sides, remarks = [Side("the start model", evaluate(_recognizer(config), data.tests, protocol))], []
    if hints:
        try:
            hinted = _recognizer(config, **hints)
        except StrcrError as error:  # as for a script that it has yet to learn
            remarks.append(f"The start model cannot take the run's hints. {error}")
        else:
            sides.append(Side("the start model with hints", evaluate(hinted, data.tests, protocol)))
    readings = {name: results.outcomes for name, results in sides}
    stored = {"format": START_FORMAT, "key": key, "readings": readings, "remarks": remarks}
    with suppress(OSError):  # it only saves time
        write_json(run.folder / START_READINGS, stored)
    return sides, remarks


def _stored(run: Run, key: str) -> tuple[list[Side], list[str]] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads((run.folder / START_READINGS).read_bytes())
        if (stored["format"], stored["key"]) == (START_FORMAT, key):
            sides = [
                Side(name, Results(run.results.protocol, [Outcome(*row) for row in rows]).rescored())
                for name, rows in stored["readings"].items()
            ]
            return sides, stored["remarks"]
    return None
