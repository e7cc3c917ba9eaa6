"""The tables at the end of a report: what was run, on what, with what."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from strcr.config import Config
from strcr.data.batches import describe_skips
from strcr.data.folder import Data
from strcr.hardware import Hardware
from strcr.training.run import Run, library_versions


def input_names(config: Config) -> list[str]:
    """The settings that name what a run learns from. Its identity has their content in their place."""
    generator = ["rendered_words", "simulated_words", "fonts", "words", "backgrounds"]
    return ["data", "start_from", "lexicon", *generator, *["teacher"] * config.consistency]


def sections(config: Config, data: Data, runs: Mapping[Run, str]) -> dict[str, pd.DataFrame]:
    paper, used = Config(), _used_settings(config, list(runs))
    varying = [name for name, values in used.items() if len(values) > 1]
    settings = [
        (name, "by run: " * (name in varying) + "; ".join(map(str, values)), str(paper.shown(name)))
        for name, values in used.items()
        if values != [paper.shown(name)]
    ]
    here = {"hardware": str(Hardware.choose(config.device, config.precision)), "versions": library_versions()}
    machines = [
        (
            manifest["hardware"],
            ", ".join(f"{name} {version}" for name, version in manifest["versions"].items()),
        )
        for manifest in [run.manifest for run in runs] or [here]
    ]
    tables = {
        "Settings that differ from the paper's": pd.DataFrame(
            settings, columns=["setting", "here", "preset paper"]
        ),
        "Data": pd.DataFrame(data.inventory(), columns=["set", "crops", "source"]),
        "Runs": pd.DataFrame([_describe(run, name, varying) for run, name in runs.items()]),
        "Hardware and versions": pd.DataFrame(machines, columns=["hardware", "versions"]).drop_duplicates(),
    }
    return {title: table for title, table in tables.items() if len(table)}


def _used_settings(config: Config, runs: list[Run]) -> dict[str, list[object]]:
    """Each setting's values in the runs that it affects. The settings named warm_ describe warm starts."""
    warm = [start.effective_settings() for run in runs if (start := run.config.warm_start())]
    main = [run for run in runs if run.config.effective_settings() not in warm]
    # A reused run may know the same inputs by other paths.
    differ = _differ_in_inputs(main)
    affected = [(run.config, _affecting(run.config, differ)) for run in main]
    users = {name: [each for each, names in affected if name in names] for name in config.settings()}
    unused = [name for name in Config(warm_steps=1).effective_settings() if runs and not users[name]]
    unused += ["simulated_words"] * bool(config.data)
    return {
        name: list(dict.fromkeys(each.shown(name) for each in configs or [config]))
        for name, configs in users.items()
        if name not in unused
    }


def _affecting(config: Config, with_inputs: bool = True) -> list[str]:
    return [*config.effective_settings(), *input_names(config) * with_inputs]


def _differ_in_inputs(runs: list[Run]) -> bool:
    inputs = [dict.fromkeys(["start", "teacher", "lexicon"]) | run.manifest["data"] for run in runs]
    distinct = {pair for fingerprints in inputs for pair in fingerprints.items()}
    return len(distinct) > len(dict(distinct))


def _describe(run: Run, name: str, varying: list[str]) -> dict[str, object]:
    summary, affecting = run.summary, _affecting(run.config)
    own = "; ".join(f"{each}={run.config.shown(each)}" for each in varying if each in affecting)
    skipped = sum(map(Counter, summary["skipped"].values()), Counter[str]())
    return {
        "run": name,
        **({"its settings": own} if varying else {}),
        "folder": run.folder.name,
        "seconds": round(summary["seconds"]),
        "chosen step": summary["chosen_step"],
        "skipped crops": describe_skips(skipped) or "none",
    }
