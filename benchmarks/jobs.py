"""What is timed. Each job yields rows; on a GPU, the same jobs take the GPU's sizes."""

import contextlib
import functools
import gc
import io
import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from benchmarks import baseline
from strcr import Recognizer, preset
from strcr.augment.policies import augment as augmented
from strcr.data.folder import Data
from strcr.data.lmdb_writer import write_lmdb
from strcr.data.stored import open_set
from strcr.data.synth import render_words
from strcr.hardware import Hardware
from strcr.model.file import save_model
from strcr.storage import workspace
from strcr.training.feed import feed, open_pools
from strcr.training.learner import Learner
from strcr.training.ranks import Ranks

HARDWARE = Hardware.choose()
ON_GPU = HARDWARE.device.type == "cuda"
WORDS = render_words("synthetic", 7, 0, 384)
IMAGES = [Image.fromarray(pixels) for pixels in WORDS.images]


class Row(NamedTuple):
    work: str
    seconds: float
    baseline_seconds: float | None = None
    crops: int | None = None
    megabytes: int | None = None  # at the peak, in the largest process


def seconds(work: Callable[[], object], repeats: int, queued: int = 1, warm_up: int = 1) -> float:
    """The median. A GPU is waited for after `queued` calls, as it is in training."""
    times = []
    for _ in range(warm_up + repeats):
        began = time.perf_counter()
        for _ in range(queued):
            work()
        if ON_GPU:
            torch.cuda.synchronize()
        times.append((time.perf_counter() - began) / queued)
    return statistics.median(times[warm_up:])


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def step() -> Iterator[Row]:
    """Data loading included. Each unlabeled crop is trained on for 26 decoder steps: the slowest case."""
    small = {} if ON_GPU and HARDWARE.free_bytes() > 30e9 else {"labeled_batch": 64, "unlabeled_batch": 48}
    config = preset(
        "paper", threshold=0, learning_rate=1e-5, rendered_words=4000, simulated_words=2000, **small
    )
    work = f"paper-size step, {config.labeled_batch} + {config.unlabeled_batch} crops"
    pools, times = open_pools(config, Data(config)), {}
    # Eager comes last, since cuDNN keeps the first kernel it picks and only recording tunes them.
    for launch in ["compiled"] * HARDWARE.can_compile() + ["graphs"] * ON_GPU + ["eager"]:
        learner = Learner(config.replace(launch=launch), HARDWARE)
        stream = feed(config, pools, 0, HARDWARE, Ranks())

        def one_step(learner: Learner = learner, stream: Iterator = stream) -> None:
            learner.step(0, **next(stream))

        if ON_GPU:
            yield Row(f"first step, {launch}", seconds(one_step, 1, warm_up=0))
        times[f"{work}, {launch}" if ON_GPU else work] = seconds(one_step, 3, 20 if ON_GPU else 1)
    del learner, one_step
    gc.collect()
    plain = seconds(functools.partial(baseline.Plain(config, HARDWARE.device).step, IMAGES, WORDS.labels), 2)
    yield from (Row(name, took, plain) for name, took in times.items())


def read() -> Iterator[Row]:
    """Fresh weights never end a word, so each takes all 26 steps: the slowest case."""
    for name in ("paper", "hour"):
        plain, path = baseline.Plain(preset(name), HARDWARE.device), workspace() / "model.safetensors"
        save_model(plain.model, path)
        recognizer = Recognizer.load(path)
        for count, repeats in ((64, 5), (1, 40)):
            times = (
                seconds(lambda read=read, count=count: list(read(IMAGES[:count])), repeats, warm_up=2)
                for read in (recognizer.stream, plain.read)  # `read` would warn of each unfinished word
            )
            yield Row(f"reading, `{name}` network, batch {count}", *times, count)


def strong_views(images: np.ndarray, aspects: np.ndarray, random: np.random.Generator) -> torch.Tensor:
    return augmented(
        "strong", torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(aspects), random
    )


def augment() -> Iterator[Row]:
    with one_thread():
        ours = seconds(
            functools.partial(strong_views, WORDS.images, WORDS.aspects, np.random.default_rng(0)), 30
        )
        plain = seconds(lambda: baseline.views("strong", IMAGES), 10)
    yield Row("StrongAug from cached crops, one core", ours, plain, len(IMAGES))


def stream() -> Iterator[Row]:
    """Random records of an LMDB of JPEG crops, decoded, resized and augmented."""

    def jpeg(image: Image.Image, aspect: float) -> bytes:
        image.resize((round(32 * aspect), 32)).save(file := io.BytesIO(), "jpeg")
        return file.getvalue()

    records = list(zip(map(jpeg, IMAGES, WORDS.aspects), WORDS.labels, strict=True))
    write_lmdb(workspace() / "lmdb", records * 100)
    stored, random = open_set(workspace() / "lmdb"), np.random.default_rng(0)

    def ours() -> None:
        crops = stored.read(random.integers(len(stored), size=384))
        strong_views(crops.images, crops.aspects, random)

    def plain() -> None:
        encoded = [image for image, _ in stored.records(random.integers(len(stored), size=384))]
        baseline.views("strong", baseline.opened(encoded))

    with one_thread():
        times = seconds(ours, 20), seconds(plain, 10)
    yield Row("streaming with StrongAug, one core", *times, 384)


def render() -> Iterator[Row]:
    starts = itertools.count(step=3000)
    yield Row(
        "rendering, one core",
        seconds(lambda: render_words("synthetic", 8, next(starts), 3000), 3),
        None,
        3000,
    )


def commands() -> Iterator[Row]:
    IMAGES[0].save(image := workspace() / "word.png")
    for work, arguments in {
        "`strcr --help`": ["-m", "strcr", "--help"],
        "importing torch": ["-c", "import torch"],
        "`strcr read`, one image": ["-m", "strcr", "read", image],
    }.items():
        command, root = [sys.executable, *arguments], Path(__file__).parent.parent
        yield Row(work, seconds(functools.partial(subprocess.check_output, command, cwd=root), 5))
