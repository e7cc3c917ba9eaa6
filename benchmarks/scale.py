"""Commands, notebooks and widgets, each on a small input and on one ten times as large."""

import functools
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import strcr
from benchmarks.jobs import Row, seconds
from strcr.data.crops import pieces
from strcr.data.folder import Data
from strcr.data.stored import open_set
from strcr.evaluation.statistics import paired_difference
from strcr.storage import workspace

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"
# A child's peak memory starts from its parent's, so a small process stands between.
MEASURED = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(work: str, *arguments: object, module: str = "strcr") -> Row:
    line = [sys.executable, "-c", MEASURED, sys.executable, "-m", module, *map(str, arguments)]
    took, peak = map(float, subprocess.check_output(line).split())
    return Row(work, took, megabytes=round(peak / (1e6 if sys.platform == "darwin" else 1e3)))


def unpack(lmdb: Path, folder: Path) -> Path:
    """As image files with a gt.txt."""
    stored = open_set(lmdb)
    folder.mkdir()
    with (folder / "gt.txt").open("w", encoding="utf-8") as labels:
        for indices in pieces(len(stored)):
            for index, (image, label) in zip(indices, stored.records(indices), strict=True):
                (folder / f"{index}.jpg").write_bytes(image)
                labels.write(f"{index}.jpg\t{label}\n")
    return folder


def scale() -> Iterator[Row]:
    for count in (10_000, 100_000):
        (home := workspace() / f"scale-{count}").mkdir()
        yield command(f"`synth`, {count:,} words", "synth", home / "words", "--count", count)
        crops = unpack(home / "words", home / "crops")
        yield command(f"`import`, {count:,} files", "import", crops / "gt.txt", home / "imported")
        yield command(f"`audit`, {count:,} crops", "audit", home / "imported")
        yield command(f"`read`, {count:,} files", "read", crops, "--format", "jsonl")
    yield command("`export`", "export", workspace() / "exported.onnx")
    yield command("`init`", "init", workspace() / "project")
    yield command("`settings`", "settings", "--preset", "quick")


def workbench() -> Iterator[Row]:
    """With preset smoke, so that the time is not training's."""
    from strcr.workbench import views, widgets

    executed = workspace() / "executed.ipynb"
    yield command("notebook start-up", NOTEBOOKS / "start_here.ipynb", executed, module="papermill")
    for count in (2000, 20_000):
        data, size = workspace() / f"data-{count}", f"{count:,} test crops"
        command("", "synth", data / "test" / "words", "--count", count)
        command("", "synth", data / "unlabeled", "--count", 200, "--seed", 1)
        yield command(f"`eval`, {size}", "eval", data)
        config = strcr.preset("smoke", data=data)
        runs = {"supervised": strcr.train(config.supervised_twin()), "consistency": strcr.train(config)}
        given = ["-p", "preset", "smoke", "-p", "data", data]
        notebook = NOTEBOOKS / "train.ipynb"
        yield command(
            f"`train` notebook on finished runs, {size}", notebook, executed, *given, module="papermill"
        )
        yield command(f"`report`, {size}", "report", executed)
        search = widgets.error_browser(views.Comparison(runs, Data(config)), False).controls["search"]
        letters = iter("etaoinshr")
        yield Row(
            f"error browser, a search, {size}",
            seconds(lambda s=search, at=letters: s.set_trait("value", next(at)), 7),
        )
        correct = np.random.default_rng(0).random((2, count)) < 0.7
        yield Row(f"paired interval, {size}", seconds(functools.partial(paired_difference, *correct), 9))
