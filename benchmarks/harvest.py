"""Word recall and precision of `strcr harvest`: python benchmarks/harvest.py PHOTOS [DETECTOR.onnx]

Beside each photo lies NAME.jpg.txt, with a line `x,y,x,y,...,TEXT` a word. `###` marks an illegible one.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from shapely import Polygon, make_valid

from strcr.data.harvest import Detector, find_words
from strcr.data.image_files import find_images

IOU = 0.5


def read_truth(path: Path) -> tuple[list[Polygon], list[Polygon]]:
    """The legible words, and the illegible ones."""
    legible, illegible = [], []
    for line in filter(str.strip, path.read_text(encoding="utf-8-sig").splitlines()):
        *fields, text = line.strip().split(",")
        numbers = list(itertools.takewhile(lambda field: field.strip().lstrip("-").isdigit(), fields))
        corners = np.array(numbers[: len(numbers) // 2 * 2], float).reshape(-1, 2)
        (illegible if text == "###" else legible).append(make_valid(Polygon(corners)))
    return legible, illegible


def count(boxes: list[np.ndarray], legible: list[Polygon], illegible: list[Polygon]) -> tuple[int, int, int]:
    """Matches, words and boxes. As in ICDAR 2015, a box that lies mostly on an illegible word is left out."""
    found = [Polygon(box) for box in boxes]
    found = [box for box in found if not any((box & region).area > box.area / 2 for region in illegible)]
    overlaps = np.array([[(word & box).area / (word | box).area for box in found] for word in legible])
    matches = 0
    while overlaps.size and overlaps.max() >= IOU:
        word, box = np.unravel_index(overlaps.argmax(), overlaps.shape)
        overlaps[word] = overlaps[:, box] = 0
        matches += 1
    return matches, len(legible), len(found)


def main(folder: str, detector_file: str | None = None) -> None:
    detector = Detector(detector_file)
    photos = find_images([Path(folder)])
    counts = np.array(
        [count(find_words(photo, detector), *read_truth(Path(f"{photo}.txt"))) for photo in photos]
    )
    for name, part in {"odd photos": counts[::2], "even photos": counts[1::2], "all": counts}.items():
        matches, words, boxes = part.sum(0)
        print(
            f"{name}: recall {matches / max(words, 1):.1%} of {words} words, "
            f"precision {matches / max(boxes, 1):.1%} of {boxes} boxes"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
