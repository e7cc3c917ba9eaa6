"""The word generator as a set of crops."""

import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from strcr.data.crops import Crops, Indices
from strcr.storage import digest


@dataclass(frozen=True)
class RenderedSet:
    domain: Literal["synthetic", "simulated"]
    seed: int
    count: int

    def __len__(self) -> int:
        return self.count

    def __str__(self) -> str:
        return f"rendered, {self.domain} domain"

    def read(self, indices: Indices) -> Crops:
        from strcr.data.synth import render_words

        assert (np.diff(indices) == 1).all(), "words are rendered in order, into the cache"
        words = render_words(self.domain, self.seed, int(indices[0]), len(indices))
        return Crops(words.images, words.aspects, words.labels, {})

    @property
    def fingerprint(self) -> str:
        return digest([self.domain, self.seed, self.count, _generator_hash()])


@functools.cache
def _generator_hash() -> str:
    """Of the generator's code and assets, so that an edit to either renders anew."""
    hasher = hashlib.sha256()
    for path in sorted((Path(__file__).parent / "synth").rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            hasher.update(path.read_bytes())
    return hasher.hexdigest()
