"""What the near-duplicate search finds and mistakes: python benchmarks/audit.py TEST_SET TEST_SET...

Give labeled sets that share no photo. A crop is sought as an altered copy, which should be found, and among
the other sets' crops, where it should not.
"""

import io
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from strcr.data.audit.likeness import Index, Sketch
from strcr.data.images import open_image
from strcr.data.stored import open_set

SHIFT = 0.08  # of the shorter side, by which each edge of a box may move
CHANGES = ("scale", "jpeg", "brightness", "shift")


def inner_box(image: Image.Image) -> np.ndarray:
    """It stands for the crop, so that a shifted box shows true surroundings."""
    margin = int(SHIFT * min(image.size) + 0.5)
    return np.array([margin, margin, image.width - margin, image.height - margin])


def altered(image: Image.Image, changes: tuple[str, ...], random: np.random.Generator) -> Image.Image:
    box = inner_box(image)
    box = box + random.uniform(-box[0], box[0], 4) * ("shift" in changes)
    size = (box[2:] - box[:2]) * (2 ** random.uniform(-1, 1) if "scale" in changes else 1)
    image = image.resize([max(round(side), 1) for side in size], Image.Resampling.BILINEAR, tuple(box))
    if "brightness" in changes:
        image = ImageEnhance.Brightness(image).enhance(random.uniform(0.7, 1.3))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG" if "jpeg" in changes else "BMP", quality=int(random.integers(30, 91)))
    return open_image(encoded.getvalue())


def main(*paths: str) -> None:
    images, labels, owners = [], [], []
    for path in paths:
        crop_set = open_set(Path(path))
        for image, label in crop_set.records(np.arange(len(crop_set))):
            images.append(open_image(image))
            labels.append(label)
            owners.append(path)
    random = np.random.default_rng(0)
    chosen = random.permutation(len(images))[:1000]
    index = Index([Sketch.of(image.crop(tuple(inner_box(image)))) for image in images])
    for changes in [*((change,) for change in CHANGES), CHANGES]:
        copies = [Sketch.of(altered(images[at], changes, random)) for at in chosen]
        found = sum(chosen[row] == at for row, at, _ in index.matches(copies))
        print(f"{', '.join(changes)}: {found} of {len(chosen)} copies found")

    sketches = list(map(Sketch.of, images))
    mistaken = Counter()
    for path in paths[1:]:
        rows = [row for row, owner in enumerate(owners) if owner == path]
        for row, at, _ in Index(sketches[: rows[0]]).matches([sketches[row] for row in rows]):
            mistaken[labels[rows[row]] == labels[at]] += 1
    overall, within = Counter(labels), Counter(zip(labels, owners, strict=True))
    same = sum(count * (overall[label] - count) for (label, _), count in within.items()) // 2
    print(
        f"between sets: {mistaken[True]} of {same:,} same-label pairs flagged, and {mistaken[False]} others"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
