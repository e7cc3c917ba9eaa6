"""The size and the reading speed of a study's networks."""

import timeit

import pandas as pd

from strcr.convert.loading import load_model
from strcr.data.folder import Data
from strcr.evaluation.recognizer import Recognizer
from strcr.workbench.studies.arm import Arm
from strcr.workbench.studies.study import Study
from strcr.workbench.views.samples import sample

TIMED_CROPS, TIMINGS = 512, 4  # the first timing also sets the network up


def show_networks(study: Study) -> None:
    """A row for each network, from the last arm that has it."""
    arms = {arm.config.architecture: arm for arm in study.arms.values()}
    table = pd.DataFrame(map(_measured, arms.values()))
    caption = (
        "Parameters, with those that only training uses, and reading speed as measured now: the best of "
        f"{TIMINGS} passes in batches over up to {TIMED_CROPS} crops of the largest test set."
    )
    study.show_table(table, "networks", caption)


def _measured(arm: Arm) -> dict[str, object]:
    run, config = arm.runs[0], arm.config
    recognizer = Recognizer.load(run, config.device, config.precision)
    crops = sample(max(Data(config).tests.values(), key=len), TIMED_CROPS, 0, recognizer.image_size)
    seconds = min(timeit.repeat(lambda: recognizer.read_crops(crops), number=1, repeat=TIMINGS))
    return {
        "arm": arm.name,
        "parameters": sum(weight.numel() for weight in load_model(run).parameters()),
        "crops a second": round(len(crops) / seconds),
        "on": str(recognizer.hardware),
    }
