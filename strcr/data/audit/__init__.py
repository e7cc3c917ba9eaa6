"""Checks data before it is trained on or scored, in one pass over each set."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from strcr.charset import Charset
from strcr.config import Config
from strcr.data.audit.likeness import Index, Sketch
from strcr.data.audit.report import Audit, Crop, Pair, SetAudit
from strcr.data.audit.sets import TEST, open_sets, pictures
from strcr.data.crops import CropSet, pieces
from strcr.data.images import MISSING
from strcr.data.listed_set import ListedSet
from strcr.data.stored import is_answers
from strcr.progress import progress_bar
from strcr.storage import located

__all__ = ["Audit", "audit", "audit_sets"]

Hashes = NDArray[np.uint64]  # [N, 2]: of the pixels and of the label; 0 where there is none

TINY = 8  # pixels of height
TALL, WIDE = 2, 5  # times higher than wide; times the aspect ratio of the model's input


def audit(data: str | Path, config: Config | None = None) -> Audit:
    """A data folder or a single dataset, held against the config's charset, max_length and image_size."""
    return audit_sets(open_sets(located(data)), config or Config())


def audit_sets(sources: Mapping[str, CropSet], config: Config) -> Audit:
    """Sets named test/NAME are sought in all the others."""
    result = Audit(dict(sources), {name: SetAudit(len(each)) for name, each in sources.items()}, [], [], [])
    tests = [name for name in sources if name.startswith(TEST)]
    training = [name for name in sources if name not in tests]
    hashes = {name: np.zeros((len(sources[name]), 2), np.uint64) for name in tests + training}
    with progress_bar("auditing", sum(map(len, sources.values())), "crop") as bar:

        def examined(names: list[str]) -> Iterator[dict[Crop, Sketch]]:
            for name in names:
                for count, sketches in _examine(sources[name], config, result.sets[name], hashes[name]):
                    yield {Crop(name, number): sketch for number, sketch in sketches.items()}
                    bar.update(count)

        known = {crop: sketch for piece in examined(tests) if training for crop, sketch in piece.items()}
        index, originals = Index(list(known.values())), list(known)
        for piece in examined(training):
            crops = list(piece)
            for row, at, likeness in index.matches(list(piece.values())):
                result.leaks.append(Pair(crops[row], originals[at], likeness))
    result.leaks.sort(key=lambda pair: (-pair.likeness, pair))
    _find_duplicates(hashes, result)
    _forget_answered(hashes, result)
    for problem, crops in {
        "exact duplicate": [pair.crop for pair in result.duplicates],
        "duplicate with another label": [pair.crop for pair in result.conflicts],
        "near-duplicate of a test crop": [pair.crop for pair in result.leaks],
        "near-duplicate in the training data": [pair.original for pair in result.leaks],
    }.items():
        for name, number in sorted(set(crops)):
            result.sets[name].flagged[problem].append(number)
    return result


def _forget_answered(hashes: dict[str, Hashes], result: Audit) -> None:
    """The labelling loop's crops are meant to be in unlabeled/ too, where training leaves out the tested."""
    answers = {name for name, source in result.sources.items() if is_answers(source)}

    def is_expected(pair: Pair) -> bool:
        (name, number), (other, other_number) = pair[:2]
        is_same = hashes[name][number - 1, 0] == hashes[other][other_number - 1, 0]
        return bool(is_same and "unlabeled" in (name, other) and answers & {name, other})

    for pairs in (result.leaks, result.duplicates):
        pairs[:] = [pair for pair in pairs if not is_expected(pair)]


def _examine(
    source: CropSet, config: Config, found: SetAudit, hashes: Hashes
) -> Iterator[tuple[int, dict[int, Sketch]]]:
    """Fills `found` and `hashes`. Gives each piece's size, and its crops that show anything, by number."""
    charset = Charset(config.charset, config.max_length)
    if isinstance(source, ListedSet):
        found.rejected_rows.update(source.rejections.counts)
        del found.rejected_rows[MISSING]  # those rows stay, and are flagged
    labeled = np.zeros(len(source), bool)
    for indices in pieces(len(source)):
        sketches = {}
        for index, (image, label) in enumerate(pictures(source, indices, config.image_size), int(indices[0])):
            labeled[index] = bool(label)
            problems = list(_label_problems(label, charset, found)) if label else []
            if isinstance(image, str):
                problems.append(image)
            else:
                hashes[index] = _hash(b"%d %s" % (image.width, image.tobytes())), _hash(label.encode())
                problems += _shape_problems(image, config)
                if (sketch := Sketch.of(image)).is_blank():
                    problems.append("blank")
                else:
                    sketches[index + 1] = sketch
            for problem in problems:
                found.flagged[problem].append(index + 1)
        yield len(indices), sketches
    if found.lengths and not labeled.all():
        found.flagged["no label"] = (np.flatnonzero(~labeled) + 1).tolist()


def _label_problems(label: str, charset: Charset, found: SetAudit) -> Iterator[str]:
    found.lengths[len(label)] += 1
    foreign = list(filter(charset.objection, label))
    found.outside_charset.update(foreign)
    yield from dict.fromkeys(filter(None, map(charset.objection, [label, *foreign[:1]])))  # both may hold


def _shape_problems(image: Image.Image, config: Config) -> Iterator[str]:
    height, width = config.image_size
    if image.height < TINY:
        yield f"under {TINY} pixels high"
    if image.height > TALL * image.width:
        yield f"over {TALL} times as high as wide"
    if image.width > (widest := round(WIDE * width / height)) * image.height:
        yield f"over {widest} times as wide as high"


def _hash(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8]) if content else 0


def _find_duplicates(hashes: dict[str, Hashes], result: Audit) -> None:
    """Within and across the sets, by sorting."""
    names, starts = list(hashes), np.cumsum([0, *map(len, hashes.values())])
    pixels, labels = np.concatenate(list(hashes.values())).T

    def crop(row: int) -> Crop:
        owner = starts.searchsorted(row, "right") - 1
        return Crop(names[owner], int(row - starts[owner]) + 1)

    def firsts(rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """[2, N]: each row, and the first of them with its pixels."""
        _, first, group = np.unique(pixels[rows], return_index=True, return_inverse=True)
        return np.array([rows, rows[first[group]]])

    pairs = firsts(np.flatnonzero(pixels))
    result.duplicates += [Pair(crop(a), crop(b)) for a, b in pairs.T[pairs[0] != pairs[1]]]
    pairs = firsts(np.flatnonzero(labels))
    result.conflicts += [Pair(crop(a), crop(b)) for a, b in pairs.T[labels[pairs[0]] != labels[pairs[1]]]]
