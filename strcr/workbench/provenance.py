"""The tables at the end of a report: what was run, on what, with what."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from strcr.config import Config
from strcr.data.batches import describe_skips
from strcr.data.folder import Data
from strcr.hardware import Hardware
from strcr.training.run import Run, library_versions


def sections(config: Config, data: Data, runs: Mapping[Run, str]) -> dict[str, pd.DataFrame]:
    paper = Config().settings()
    settings = [
        (name, str(config.shown(name)), str(paper[name]))
        for name, value in config.settings().items()
        if value != paper[name]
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
        "Runs": pd.DataFrame([_describe(run, name) for run, name in runs.items()]),
        "Hardware and versions": pd.DataFrame(machines, columns=["hardware", "versions"]).drop_duplicates(),
    }
    return {title: table for title, table in tables.items() if len(table)}


def _describe(run: Run, name: str) -> dict[str, object]:
    summary = run.summary
    skipped = sum(map(Counter, summary["skipped"].values()), Counter[str]())
    return {
        "run": name,
        "folder": run.folder.name,
        "seconds": round(summary["seconds"]),
        "chosen step": summary["chosen_step"],
        "skipped crops": describe_skips(skipped) or "none",
    }
