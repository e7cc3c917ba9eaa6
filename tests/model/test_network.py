"""Other decoders than TRBA's fit the interface: they train by the same objective, are stored, and read."""

import re
from pathlib import Path

import pytest
import torch
from tiny import TINY, crops, pixels, write_data
from torch import nn

import strcr
from strcr import StrcrError, load, train
from strcr.convert.loading import load_model
from strcr.data.crops import decode_all
from strcr.workbench.views import reading_steps

MANUAL = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
EXAMPLE = {"__name__": "manual", "strcr": strcr, "torch": torch, "nn": nn}
for cell in re.findall(r"```python\n(.*?)```", MANUAL, re.S):
    if "class " in cell:
        exec(cell.partition("\nby_columns =")[0], EXAMPLE)


@pytest.mark.parametrize(
    "settings",
    [{"network": EXAMPLE["Parallel"], "joint_batch": True}, {"network": EXAMPLE["Columns"]}],
    ids=["parallel", "ctc"],
)
def test_another_network_learns_by_the_same_objective_and_reads_from_its_file(settings, tmp_path):
    run = train(TINY.replace(data=write_data(tmp_path / "data"), steps=80, learning_rate=0.05, **settings))
    assert run.metrics[-1]["supervised"] < run.metrics[0]["supervised"] / 2
    assert any(line["consistency"] > 0 for line in run.metrics)
    recognizer = load(run)
    assert type(recognizer.model) is settings["network"]
    texts = [word.text for word in recognizer.read(pixels(14, 1))]
    assert any(texts) and texts == recognizer.model.charset.decode(
        load_model(run)(crops(14, 1)).tokens.tolist()
    )
    assert recognizer.model(torch.cat([crops(2)] * 3, 3)).tokens.shape[1] <= TINY.max_length + 1
    assert reading_steps(recognizer, decode_all(list(pixels(1, 1)), [""])).axes[0].images


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "crnn", "consistency_loss": "kl"}, "needs consistency_loss=ctc"),
        ({"consistency_loss": "ctc"}, "is for CTC networks"),
        ({"network": "trbaa"}, "Did you mean 'trba'"),
    ],
)
def test_a_method_that_does_not_fit_the_network_is_refused(settings, message):
    with pytest.raises(StrcrError, match=message):
        train(TINY.replace(**settings))
