"""Time the main jobs: python benchmarks/speed.py [JOB...]. Prints the median of each, as Markdown rows."""

import argparse
import functools
import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import torch
from PIL import Image

from strcr import Recognizer, preset
from strcr.augment.policies import augment
from strcr.data.batches import Batch
from strcr.data.synth import render_words
from strcr.evaluation.recognizer import as_tensor
from strcr.hardware import Hardware
from strcr.model.trba import TRBA
from strcr.training.learner import Learner

HARDWARE = Hardware.choose()
WORDS = render_words("synthetic", 7, 0, 1024)
Rows = Iterator[tuple[str, str]]


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats + 2):
        began = time.perf_counter()
        work()
        if HARDWARE.device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return statistics.median(times[2:])


def step() -> Rows:
    """With fresh weights, so every pseudo-label has the greatest length: the slowest case."""
    on_cpu = HARDWARE.device.type == "cpu"
    small = {"labeled_batch": 64, "unlabeled_batch": 48} if on_cpu else {}
    for name, settings in (("quick", {}) if on_cpu else ("gpu", {}), ("paper", small)):
        config = preset(name, threshold=0, **settings)
        learner = Learner(config, HARDWARE)
        tokens = learner.online.charset.encode(WORDS.labels)
        batches = [
            Batch(WORDS.images[:size], WORDS.aspects[:size], tokens[:size], Counter())
            for size in (config.labeled_batch, config.unlabeled_batch)
        ]
        took = seconds(functools.partial(learner.step, 0, *batches), 5 if name == "paper" else 30)
        yield f"step, `{name}`, {config.labeled_batch} + {config.unlabeled_batch} crops", f"{took:.3f} s"


def read() -> Rows:
    """Fresh weights never end a word, so each takes all 26 steps: the slowest case."""
    for name, count in itertools.product(("quick", "paper"), (1, 64)):
        recognizer = Recognizer(TRBA(preset(name).architecture), HARDWARE)
        images = [Image.fromarray(pixels) for pixels in WORDS.images[:count]]
        took = seconds(functools.partial(recognizer.read, images), 30 if count == 1 else 7)
        yield f"read, `{name}`, batch {count}", f"{1000 * took:.1f} ms, {count / took:,.0f} crops/s"


def views() -> Rows:
    crops, aspects = as_tensor(WORDS.images[:288], HARDWARE.device), torch.from_numpy(WORDS.aspects[:288])
    random = np.random.default_rng(0)
    for policies in (["strong"], ["weak", "strong"]):
        took = seconds(
            lambda chosen=policies: [augment(policy, crops, aspects, random) for policy in chosen], 30
        )
        yield f"augment, {' and '.join(policies)}", f"{len(crops) / took:,.0f} crops/s"


def render() -> Rows:
    starts = itertools.count(step=4000)
    took = seconds(lambda: render_words("synthetic", 8, next(starts), 4000), 3)
    yield "render, one process", f"{4000 / took:,.0f} words/s"


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (step, read, views, render)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=", ".join(jobs))
    print(f"{HARDWARE}, torch {torch.__version__}")
    for chosen in parser.parse_args().jobs or jobs:
        for work, figure in jobs[chosen]():
            print(f"| {work} | {figure} |", flush=True)
