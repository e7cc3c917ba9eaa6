"""Small models, data and plain references that the core tests share."""

import copy
import functools

import numpy as np
import torch
from conftest import png, write_lmdb
from safetensors.torch import load_file

from strcr.hardware import Hardware
from strcr.model.trba import TRBA
from strcr.presets import preset

PAD, UNKNOWN, START, END, SPACE = range(5)
CPU = Hardware(torch.device("cpu"), bf16=False)

# The thresholds are 0 so that the unlabeled branch is active as soon as readings end.
TINY = preset(
    "smoke",
    device="cpu",
    precision="fp32",
    charset=" abc",
    max_length=6,
    hidden=16,
    normalisation="paper",
    rectifier_start="identity",
    rectifier_width=2,
    ctc_head=True,
    optimizer="adamw",
    warm_steps=0,
    warm_batch=4,
    warm_optimizer="adamw",
    warm_learning_rate=0.05,
    learning_rate=0.01,
    steps=3,
    validations=1,
    labeled_batch=4,
    unlabeled_batch=4,
    labeled_augment="strong",
    target_augment="weak",
    online_augment="strong",
    threshold=0,
    temperature=0.4,
    ema_decay=0.9,
    consistency_loss="kl",
    consistency_weight=1,
    level="character",
    projection=True,
    joint_batch=False,
    alignment_form="covariance",
    alignment_weight=100,
    alignment_labeled_threshold=0,
    alignment_unlabeled_threshold=0,
)


def pixels(count, seed=0):
    """[count, 32, 100, 3] crops of coloured blocks, each unlike the others."""
    random = np.random.default_rng(seed)
    blocks = random.integers(0, 256, (count, 4, 10, 3)) * random.uniform(0.2, 1, (count, 1, 1, 3))
    return blocks.astype(np.uint8).repeat(8, 1).repeat(10, 2)


def crops(count, seed=0):
    return torch.from_numpy(pixels(count, seed)).permute(0, 3, 1, 2).float()


def write_set(folder, count, seed, labeled=True, labels=None):
    labels = labels or ["ab" + "abc"[number % 3] for number in range(count)]
    return write_lmdb(folder, [png(image) for image in pixels(count, seed)], labels if labeled else None)


def write_data(root):
    write_set(root / "labeled", 14, 1)
    write_set(root / "unlabeled", 10, 2, labeled=False)
    write_set(root / "validation", 6, 3)
    write_set(root / "test" / "signs", 5, 4)
    return root


def lively_model(config=TINY):
    """An untrained model, in evaluation mode, whose readings of `crops(12)` end at several lengths."""
    return copy.deepcopy(_lively_model(config.architecture))


@functools.cache
@torch.no_grad()
def _lively_model(architecture):
    for seed in range(50):
        torch.manual_seed(seed)
        model = TRBA(architecture)
        model.initialise_kaiming()
        model.decoder.classifier.bias[:END] = -10
        torch.optim.swa_utils.update_bn([crops(12)], model)
        model.eval().decoder.classifier.weight.mul_(3)
        columns = model.encode(crops(12))
        for bias in np.linspace(-3, 3, 13):
            model.decoder.classifier.bias[END] = bias
            rows = model.read(columns).tokens.tolist()
            lengths = [row.index(END) for row in rows if END in row and row[0] != END]
            if len(set(lengths)) >= 3 and 6 <= len(lengths) < len(rows):
                return model
    raise AssertionError("no seed gives readings of several lengths")


def plain_decode(decoder, columns, steps, fed=None, project=False, stop=True):
    """One crop, one step at a time: logits, glimpses and tokens. Greedy unless tokens are `fed`."""
    cell = decoder.cell
    state = memory = torch.zeros(columns.shape[1])
    previous, logits, glimpses, tokens = START, [], [], []
    for step in range(steps):
        energy = torch.tanh(
            columns @ decoder.key.weight.T + decoder.query.weight @ state + decoder.query.bias
        )
        glimpse = (energy @ decoder.score.weight[0]).softmax(0) @ columns
        given = torch.cat([glimpse, decoder.embedding.weight[previous]])
        gates = cell.weight_ih @ given + cell.bias_ih + cell.weight_hh @ state + cell.bias_hh
        admit, forget, candidate, emit = gates.chunk(4)
        memory = forget.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
        state = emit.sigmoid() * memory.tanh()
        logits.append(decoder.classifier(decoder.projection(state) if project else state))
        glimpses.append(glimpse)
        tokens.append(int(logits[-1].argmax()))
        previous = tokens[-1] if fed is None else int(fed[step])
        if fed is None and stop and previous == END:
            break
    return torch.stack(logits), torch.stack(glimpses), tokens


def weights(run):
    return load_file(run.folder / "model.safetensors")


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def logged(run):
    """The log, without its times."""
    return [{name: value for name, value in line.items() if name != "seconds"} for line in run.metrics]
