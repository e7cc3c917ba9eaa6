"""A user's own term, augmentation and network."""

import functools
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny import TINY, pixels, same, weights, write_data
from torchvision.transforms import v2

from strcr import Run, StrcrError, load, train
from strcr.augment.policies import augment
from strcr.own_code import is_label, label_of

MANUAL = (Path(__file__).parents[1] / "docs/extending.md").read_text(encoding="utf-8")
CELL = """
import functools, logging, random, torch, strcr
from torchvision.transforms import v2

WEIGHT, KINDS, log = 0.5, {"a", "b", "c"}, logging.getLogger("cell")

def size(logits, power=2):
    return logits.pow(power).mean(dim=0).sum()

@torch.enable_grad()
def term(step):
    log.debug("%s", KINDS)
    return WEIGHT * random.random() * size(step.unlabeled.logits)

class Dropping(strcr.CTCNetwork):
    def __init__(self, architecture):
        super().__init__(architecture)
        self.patches = torch.nn.Sequential(torch.nn.Conv2d(3, 8, (32, 4), 4), torch.nn.Dropout(0.2))
        self.classifier = torch.nn.Linear(8, len(self.charset))

    def encode(self, crops):
        return self.patches(crops / 255)[:, :, 0].mT

own = dict(unlabeled_term=term, network=Dropping, online_augment=v2.Compose([v2.RandAugment(magnitude=9)]))
"""
# In a process of its own, as before a restart of the kernel: first without the cell, then with it.
STOP_EARLY = """
import sys, strcr
done = strcr.Run(__import__("pathlib").Path(sys.argv[1]))
print(done.config.unlabeled_term, done.results.pooled.n)
for attempt in (lambda: strcr.load(done), lambda: strcr.train(done.config.replace(network="trba"))):
    try:
        attempt()
    except strcr.StrcrError as error:
        print(error)
exec(sys.argv[3])
print(type(strcr.load(done).model).__name__)
def stop(run):
    if run.metrics[-1]["step"] == 3:
        sys.exit()
strcr.train(done.config.replace(**own), sys.argv[2], stop)
"""


def run_cell(source=CELL):
    exec(source, names := {"__name__": "notebook"})
    return names


def labels(source=CELL):
    return TINY.replace(**run_cell(source)["own"]).own_code


def views(transform, seed=0):
    crops = torch.from_numpy(pixels(1)).permute(0, 3, 1, 2).repeat(8, 1, 1, 1)
    before = crops.clone()
    drawn = augment(label_of(transform), crops, torch.ones(8), np.random.default_rng(seed))
    assert torch.equal(crops, before) and drawn.shape == crops.shape
    return drawn


def random_states():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()


@pytest.fixture
def config(tmp_path):
    return TINY.replace(data=write_data(tmp_path / "data"), checkpoint_seconds=0)


def test_the_manuals_examples_run():
    cells = run_cell("\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.S)))
    assert "unlabeled_term" in cells["with_entropy"].metrics[-1]
    assert cells["with_scratches"].config.online_augment.startswith("Compose@")
    assert type(cells["recognizer"].model) is cells["Columns"]


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("def size(logits, power=2):", '# A remark.\n\ndef size(logits, power=2):\n    """More."""', []),
        ("CTCNetwork):", 'CTCNetwork):\n    """A docstring."""  # and a remark', []),
        ("WEIGHT * ", "WEIGHT + ", ["unlabeled_term"]),
        ("= 0.5", "= 0.6", ["unlabeled_term"]),
        ("power=2", "power=4", ["unlabeled_term"]),
        ("dim=0", "axis=0", ["unlabeled_term"]),
        ("Dropout(0.2)", "Dropout(0.3)", ["network"]),
        ("magnitude=9", "magnitude=5", ["online_augment"]),
    ],
)
def test_an_edit_changes_the_label_and_a_comment_does_not(old, new, changed):
    before, after = labels(), labels(CELL.replace(old, new))
    assert old in CELL and [name for name in before if before[name] != after[name]] == changed


def test_arguments_closures_tensors_and_own_modules_are_part_of_the_label(tmp_path, monkeypatch):
    def scaled(by):
        return lambda step: by * step

    middle = torch.zeros(5000).index_fill(0, torch.tensor(2500), 1)
    makers = [scaled, lambda by: functools.partial(scaled, by=by), lambda by: scaled(by * middle)]
    assert all(label_of(make(1)) == label_of(make(1)) != label_of(make(2)) for make in makers)
    (tmp_path / "my_helpers.py").write_text("def weight(): return 1")
    monkeypatch.syspath_prepend(tmp_path)
    cell = run_cell("import my_helpers\ndef term(step): return my_helpers.weight()")
    before, cell["my_helpers"].weight = label_of(cell["term"]), lambda: 2
    assert label_of(cell["term"]) != before


def test_a_run_resumes_in_another_process_and_opens_there_without_the_cell(config, tmp_path):
    config, states = config.replace(**run_cell()["own"], steps=5), random_states()
    unbroken, out, steps = train(config), tmp_path / "run", []
    assert random_states() == states
    command = [sys.executable, "-c", STOP_EARLY, unbroken.folder, out, CELL]
    listed, no_class, no_term, loaded = subprocess.check_output(command, text=True).splitlines()
    assert listed == f"{config.unlabeled_term} 5" and loaded == "Dropping"
    assert "define the class first" in no_class and "stands for code of your own" in no_term
    assert not Run(out).finished
    resumed = train(config, out, lambda run: steps.append(run.metrics[-1]["step"]))
    assert steps == [3, 4, 5] and same(weights(resumed), weights(unbroken))


def test_a_term_trains_where_its_branch_does_and_a_later_edit_is_another_run(config):
    cell = run_cell()
    run = train(own := config.replace(unlabeled_term=cell["term"]))
    assert run.metrics[-1]["unlabeled_term"] > 0 and not same(weights(run), weights(train(config)))
    twin = train(config.supervised_twin())
    assert train(own.supervised_twin()) == twin and train(own) == run
    cell["WEIGHT"] = 2
    assert train(own) != run
    first = train(twin.config.replace(labeled_term=lambda step: step.labeled.logits.new_tensor(7))).metrics[0]
    assert first["loss"] == pytest.approx(twin.metrics[0]["loss"] + 7)


def test_a_model_of_an_edited_class_loads_with_a_warning(config, caplog):
    cell = run_cell(CELL.replace("Dropping", "Edited"))
    run = train(config.replace(network=cell["Edited"]))
    assert load(run).read(pixels(1)) and "has changed" not in caplog.text
    cell["Edited"].remark = 1
    assert load(run).read(pixels(1)) and "Edited has changed since it was trained" in caplog.text


@pytest.mark.parametrize(
    "transform",
    [
        v2.RandAugment(),
        v2.RandomResizedCrop(20),
        v2.RandomErasing(1, inplace=True),
        v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.GaussianNoise(clip=False)]),
        v2.Compose([v2.ToPILImage(), v2.RandomRotation(30, expand=True)]),
        v2.Compose([v2.ColorJitter(0.5), v2.Grayscale()]),
        lambda crop: crop.roll((np.random.randint(30), random.randrange(30)), (1, 2)),
    ],
    ids=range(7),
)
def test_each_crop_has_its_own_seeded_draw_and_the_callers_random_state_stays(transform):
    states, label = random_states(), label_of(transform)
    drawn = views(transform)
    assert random_states() == states and label_of(transform) == label
    assert len({view.numpy().tobytes() for view in drawn}) >= 6 and 20 < drawn.mean() < 200
    assert torch.equal(views(transform), drawn) and not torch.equal(views(transform, seed=1), drawn)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labeled_term": "entropy"}, "give a function"),
        ({"online_augment": "stronk"}, "'none', 'weak' or 'strong'"),
        ({"labeled_term": lambda step: step.labeled.logits}, "must give a scalar tensor"),
        ({"labeled_augment": v2.FiveCrop(8)}, "gave a tuple"),
        ({"labeled_augment": lambda crop: crop.float()}, "floats from 0 to 1"),
        ({"labeled_augment": v2.RandAugment}, "not its class"),
        ({"network": torch.nn.Linear}, "no subclass of strcr.Network"),
        ({"labeled_augment": v2.RandAugment(), "processes": 2}, "under torchrun"),
    ],
)
def test_code_that_does_not_fit_gets_a_clear_error(config, settings, message):
    with pytest.raises(StrcrError, match=message):
        train(config.replace(**settings))


def test_the_label_of_a_partial_shows_its_numbers():
    def term(step, weight, kind, power):
        return weight

    label = TINY.replace(labeled_term=functools.partial(term, weight=1e-5, kind="a b", power=2)).labeled_term
    assert label.startswith("term(weight=1e-05,power=2)@") and is_label(label)
