"""Other decoders than TRBA's fit the interface: they train by the same objective, are stored, and read."""

import re
from pathlib import Path

import pytest
import torch
from tiny import END, PAD, TINY, crops, pixels, write_data
from torch import nn

from strcr import StrcrError, load, train
from strcr.convert.loading import load_model
from strcr.data.crops import decode_all
from strcr.model.kinds import NETWORKS
from strcr.model.network import Decoding, Reading
from strcr.workbench.views import reading_steps

MANUAL = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
exec(re.search(r"```python\n(.*?)```", MANUAL, re.S)[1], EXAMPLE := {})


class Ctc(EXAMPLE["Parallel"]):
    IS_CTC = True

    def follow(self, columns, tokens, steps):
        return Decoding(columns, columns)

    def read(self, columns, length=None, project=False):
        steps, rows = self.architecture.max_length + 1, []
        for logits in self.classify(columns):
            path = logits.argmax(1)
            emitted = logits[(path > END) & (path != nn.functional.pad(path, (1, -1)))]
            rows.append(torch.cat([emitted, 99 * torch.eye(logits.shape[1])[[END] * steps]])[:steps])
        return Reading(torch.stack(rows), torch.stack(rows).argmax(2))

    def supervised_loss(self, columns, logits, tokens):
        lengths = (tokens != PAD).sum(1) - 1
        by_column = logits.log_softmax(2).transpose(0, 1)
        loss = nn.functional.ctc_loss(by_column, tokens, torch.full_like(lengths, len(by_column)), lengths)
        return {"supervised": loss}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(NETWORKS, "parallel", EXAMPLE["Parallel"])
    monkeypatch.setitem(NETWORKS, "ctc", Ctc)


@pytest.mark.parametrize(
    "settings",
    [
        {"network": "parallel", "joint_batch": True},
        {"network": "ctc", "consistency_loss": "ctc", "alignment_weight": 0},
    ],
    ids=str,
)
def test_another_network_learns_by_the_same_objective_and_reads_from_its_file(settings, tmp_path):
    run = train(TINY.replace(data=write_data(tmp_path / "data"), steps=80, learning_rate=0.05, **settings))
    assert run.metrics[-1]["supervised"] < run.metrics[0]["supervised"] / 2
    assert any(line["consistency"] > 0 for line in run.metrics)
    recognizer = load(run)
    assert type(recognizer.model) is NETWORKS[settings["network"]]
    texts = [word.text for word in recognizer.read(pixels(14, 1))]
    assert any(texts) and texts == recognizer.model.charset.decode(
        load_model(run)(crops(14, 1)).tokens.tolist()
    )
    assert recognizer.model(torch.cat([crops(2)] * 3, 3)).tokens.shape == (2, TINY.max_length + 1)
    assert reading_steps(recognizer, decode_all(list(pixels(1, 1)), [""])).axes[0].images


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "ctc"}, "needs consistency_loss=ctc"),
        ({"consistency_loss": "ctc"}, "is for CTC networks"),
        ({"network": "trbaa"}, "Did you mean 'trba'"),
    ],
)
def test_a_method_that_does_not_fit_the_network_is_refused(settings, message):
    with pytest.raises(StrcrError, match=message):
        train(TINY.replace(**settings))
