"""Each step's batches, from the pools to the device."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Sequence

import numpy as np
import torch
from torch import Tensor

from strcr.charset import Charset
from strcr.config import Config
from strcr.data.batches import Batch, Pool
from strcr.data.cache import CachedSet
from strcr.data.crops import CropSet, Indices, Pixels
from strcr.data.folder import Data
from strcr.data.shaped_batches import ShapedPool
from strcr.errors import StrcrError
from strcr.hardware import Hardware
from strcr.model.kinds import blank_network
from strcr.training.ranks import Ranks
from strcr.training.teacher import Taught

UPLOAD_CROPS = 8192
SHARE_BESIDE_FEW_LABELS = 0.75
TAUGHT = "pseudo-labeled"  # the role of the unlabeled crops that a fixed teacher has read

Batches = Generator[Batch, None, None]


def _pool_kind(config: Config) -> Callable[..., Pool]:
    if not config.keep_shape:
        return Pool
    return functools.partial(ShapedPool, widths=blank_network(config.architecture).widths)


def open_pools(config: Config, data: Data) -> list[Pool]:
    """All but a fixed teacher's, which `open_taught_pool` gives."""
    kind, charset, size = _pool_kind(config), Charset(config.charset, config.max_length), config.image_size
    pools = []
    if data.trains_on_labels or not config.consistency:
        pools.append(kind(data.labeled, "labeled", charset, config.seed, size=size))
    if data.rendered:
        pools.append(kind(data.rendered, "rendered", charset, config.seed, size=size))
    if config.consistency and not config.is_taught:
        pools.append(kind(data.unlabeled, "unlabeled", None, config.seed, config.unlabeled_share, size))
    return pools


def open_taught_pool(config: Config, data: Data, taught: Taught) -> Pool:
    kind, size = _pool_kind(config), config.image_size
    if taught.lessons:
        crops: CropSet = taught.crops(data)
        if not config.keep_shape and len(crops) <= config.cache_crops:
            crops = CachedSet(crops, f"{TAUGHT} crops", size)
        return kind(crops, TAUGHT, Charset(config.charset, config.max_length), config.seed, size=size)
    # The steps go on, with every crop dropped.
    return kind(data.unlabeled, "unlabeled", None, config.seed, config.unlabeled_share, size)


def batch_sizes(config: Config, pools: Sequence[Pool], ranks: Ranks) -> dict[str, int]:
    """Crops a step from each pool, over all ranks."""
    sizes = {
        "labeled": config.labeled_batch,
        "unlabeled": config.unlabeled_batch,
        TAUGHT: config.unlabeled_batch,
    }
    if any(pool.role == "rendered" for pool in pools):
        share = config.rendered_share or SHARE_BESIDE_FEW_LABELS
        rendered = min(max(round(share * config.labeled_batch), 1), config.labeled_batch - 1)
        sizes |= {"rendered": rendered, "labeled": config.labeled_batch - rendered}
    for pool in pools:
        if sizes[pool.role] < ranks.count:
            setting = "unlabeled_batch" if pool.role in ("unlabeled", TAUGHT) else "labeled_batch"
            raise StrcrError(
                f"{sizes[pool.role]} {pool.role} crops a step cannot be shared by {ranks.count} processes. "
                f"Raise {setting}."
            )
    return {pool.role: sizes[pool.role] for pool in pools}


def feed(
    config: Config, pools: Sequence[Pool], first_step: int, hardware: Hardware, ranks: Ranks
) -> Generator[dict[str, Batch], None, None]:
    """This rank's batches by role. Rendered words that are mixed in come as part of the labeled batch."""
    sizes = batch_sizes(config, pools, ranks)
    warmed = config.warm_steps * config.warm_batch // config.labeled_batch  # labeled batches go on from there
    firsts = {role: first_step + (role in ("labeled", "rendered")) * warmed for role in sizes}
    if take_turns := config.keep_shape and "rendered" in sizes:  # crops of other widths cannot share a batch
        share, step = sizes["rendered"] / config.labeled_batch, firsts["labeled"]
        firsts |= {"rendered": int(step * share), "labeled": step - int(step * share)}
        sizes |= dict.fromkeys(("labeled", "rendered"), config.labeled_batch)
    with contextlib.ExitStack() as stack:
        streams = {}
        for pool in pools:
            gather = None
            if hardware.device.type == "cuda" and isinstance(pool.crops, CachedSet):
                gather = DeviceCache(pool.crops.images, hardware)
            stream = pool.batches(sizes[pool.role], firsts[pool.role], ranks.shard, gather)
            streams[pool.role] = stack.enter_context(contextlib.closing(stream))
        if "rendered" in streams:
            both = streams["labeled"], streams.pop("rendered")
            streams["labeled"] = _in_turn(*both, share, step) if take_turns else _joined(*both, hardware)
        while True:
            yield {role: next(stream) for role, stream in streams.items()}


def _in_turn(labeled: Batches, rendered: Batches, share: float, first_step: int) -> Batches:
    for step in itertools.count(first_step):
        yield next(rendered if int((step + 1) * share) > int(step * share) else labeled)


def _joined(labeled: Batches, rendered: Batches, hardware: Hardware) -> Batches:
    for own, words in zip(labeled, rendered, strict=True):
        yield Batch(
            torch.cat([hardware.upload(own.images), hardware.upload(words.images)]),
            np.concatenate([own.aspects, words.aspects]),
            np.concatenate([own.tokens, words.tokens]),
            own.skipped + words.skipped,
        )


class DeviceCache:
    """Gathers crops from a copy on the GPU, if that fits; otherwise on the host, which runs steps ahead."""

    def __init__(self, images: Pixels, hardware: Hardware) -> None:
        self._images, self._hardware = images, hardware
        self._copy: Tensor | None = None
        self._calls = 0

    def __call__(self, rows: Indices) -> Pixels | Tensor:
        self._calls += 1
        # By the second step, training has taken the memory that it needs.
        if self._calls == 2 and self._images.nbytes < self._hardware.free_bytes() / 2:
            self._copy = torch.empty(self._images.shape, dtype=torch.uint8, device=self._hardware.device)
            for start in range(0, len(self._images), UPLOAD_CROPS):
                part = slice(start, start + UPLOAD_CROPS)
                self._copy[part] = torch.tensor(self._images[part])
        return self._images[rows] if self._copy is None else self._copy[self._hardware.upload(rows)]
