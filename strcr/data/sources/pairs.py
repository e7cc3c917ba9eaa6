"""A text file for each image, as tesstrain and Kraken keep them: NAME.gt.txt beside NAME.png."""

import functools
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from strcr.data.sources.locator import images_by_stem
from strcr.data.sources.rows import Row

PAIR_SUFFIX = ".gt.txt"
VERSIONS = ("", ".nrm", ".bin")  # of one image: as it is, normalised, or binarised


def image_pairs(files: Iterable[str]) -> dict[str, list[str]]:
    """Those of `files` that are a NAME.gt.txt with an image, and the images that bear its name."""
    by_stem = functools.cache(images_by_stem)
    pairs = {}
    for file in files:
        if file.endswith(PAIR_SUFFIX):
            above, name = os.path.split(file.removesuffix(PAIR_SUFFIX))
            stems, name = by_stem(above or "."), unicodedata.normalize("NFC", name)
            if images := next(filter(None, (stems.get(name + version) for version in VERSIONS)), None):
                pairs[file] = [os.path.join(above, image) for image in images]  # noqa: PTH118
    return pairs


def read_pairs(pairs: dict[str, list[str]]) -> Iterator[Row]:
    for number, (file, images) in enumerate(pairs.items(), 1):
        problem = "several images for one text file" if len(images) > 1 else None
        try:
            yield Row(number, images[0], Path(file).read_text("utf-8-sig"), problem, "file")
        except UnicodeDecodeError:
            yield Row(number, file, None, "label that is not UTF-8", "file")
