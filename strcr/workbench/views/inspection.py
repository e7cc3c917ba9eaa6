"""Inside one reading: the control points, the rectified crop, and the attention of each character."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from strcr.config import Config
from strcr.data.crops import Crops, Pixels, decode_all
from strcr.evaluation.recognizer import Recognizer, as_tensor
from strcr.training.run import Run
from strcr.workbench.style import ACCENT
from strcr.workbench.views.gallery import gallery, in_rows
from strcr.workbench.views.tiles import MUTED, Section, Span, Tile, note, plain

TINT = np.array(to_rgb(ACCENT))


class Inspection(NamedTuple):
    image: Pixels
    points: NDArray[np.float32] | None  # as in a tile; none without a rectifier
    rectified: Pixels
    text: str
    confidence: float
    probabilities: Sequence[float]  # of each character
    attention: NDArray[np.float32]  # [characters, columns]; zeros from a network that has none

    @property
    def reading(self) -> Tile:
        return Tile(self.rectified, [plain(self.text), note(f"{self.confidence:.2f}")])

    def characters(self) -> list[Tile]:
        """The rectified crop once for each character, tinted where the decoder looked."""
        grey = self.rectified.mean(2, keepdims=True)
        pale = 110 + 145 * (grey - grey.min()) / max(np.ptp(grey), 1)  # a tint shows even on a dark crop
        width, tiles = grey.shape[1], []
        for character, probability, weights in zip(
            self.text, self.probabilities, self.attention, strict=True
        ):
            # The backbone's padding puts its first and last columns on the crop's edges.
            light = np.interp(np.arange(width) + 0.5, np.linspace(0, width, len(weights)), weights)
            tinted = pale * (1 + (TINT - 1) * (light / (light.max() or 1))[:, None])
            tiles.append(
                Tile(tinted.astype(np.uint8), [[Span(character), Span(f" {probability:.2f}", MUTED)]])
            )
        return tiles


def readers(runs: Mapping[str, Run], config: Config) -> dict[str, Recognizer]:
    """Each run's model, on the device of `config`."""
    return {name: Recognizer.load(run, config.device, config.precision) for name, run in runs.items()}


def inspect(recognizer: Recognizer, crops: Crops) -> list[Inspection]:
    if not recognizer.description.widths and crops.images.shape[1:3] != recognizer.image_size:
        crops = decode_all(crops.sources or list(crops.images), crops.labels, recognizer.image_size)
    return _inspect_pixels(recognizer, recognizer.pixels(crops))


def _inspect_pixels(recognizer: Recognizer, crops: Sequence[Pixels]) -> list[Inspection]:
    seen: dict[int, Inspection] = {}
    for places, images in recognizer.batches(crops):
        seen.update(zip(places, _inspect_batch(recognizer, images), strict=True))
    return [seen[place] for place in range(len(crops))]


def _inspect_batch(recognizer: Recognizer, images: Pixels) -> list[Inspection]:
    reading = recognizer.inspect(images)
    attended = torch.zeros_like(reading.logits[..., :1]) if reading.attention is None else reading.attention
    weights = attended.cpu().numpy()
    points, rectified = _rectify(recognizer, images)
    return [
        Inspection(
            images[row],
            None if points is None else points[row],
            rectified[row],
            word.text,
            word.confidence,
            word.character_confidences,
            weights[row, : len(word.text)],
        )
        for row, word in enumerate(recognizer.words(reading))
    ]


def rectification(recognizer: Recognizer, crops: Crops, columns: int = 6) -> Figure:
    """The crops whose control points lie furthest from the average."""
    seen = inspect(recognizer, crops)
    if seen[0].points is None:
        return gallery(
            [Section("This model has no rectifier", [each.reading for each in seen[:columns]])], columns
        )
    points = np.array([_resampled(each.points) for each in seen if each.points is not None])
    bends = np.square(points - points.mean(0)).sum((1, 2, 3))
    chosen = [seen[row] for row in np.argsort(-bends)[: 2 * columns]]
    sections = []
    readings = (each.reading for each in chosen)
    for row in in_rows([Tile(each.image, points=each.points) for each in chosen], columns):
        sections += [Section("Control points", row), Section("Rectified", [next(readings) for _ in row])]
    return gallery(sections, columns, beside=True)


def _resampled(points: NDArray[np.float32], count: int = 10) -> NDArray[np.float64]:
    """[2, count, 2], since a wider crop may have more points."""
    places, known = np.linspace(0, 1, count), np.linspace(0, 1, points.shape[1])
    return np.apply_along_axis(lambda values: np.interp(places, known, values), 1, points)


def attention(recognizer: Recognizer, crops: Crops, count: int = 6, columns: int = 8) -> Figure:
    """A row for each crop. Readings that just fill a row come first, then those a little shorter."""
    seen = sorted(inspect(recognizer, crops), key=lambda each: abs(len(each.text) - columns + 1.4))
    return gallery([Section("", [each.reading, *each.characters()]) for each in seen[:count]], columns)


def steps_of_reading(recognizer: Recognizer, crops: Crops) -> list[Section]:
    """Of the first crop."""
    _, upright = recognizer.read_upright(crops)
    (seen,) = _inspect_pixels(recognizer, upright[:1])
    has_rectifier = seen.points is not None
    return [
        Section(
            "Control points, and the rectified crop" if has_rectifier else "The crop",
            [Tile(seen.image, points=seen.points)] * has_rectifier + [seen.reading],
        ),
        Section("Attention and probability of each character", seen.characters()),
    ]


def reading_steps(recognizer: Recognizer, crops: Crops) -> Figure:
    """The first of the crops, from input to characters."""
    return gallery(steps_of_reading(recognizer, crops))


@torch.no_grad()
def _rectify(recognizer: Recognizer, images: Pixels) -> tuple[NDArray[np.float32] | None, Pixels]:
    with recognizer.hardware.autocast():
        rectified = recognizer.model.rectify(as_tensor(images, recognizer.hardware.device))
    if rectified is None:
        return None, images
    points, crops = rectified
    return points.cpu().numpy(), crops.round().to(torch.uint8).permute(0, 2, 3, 1).cpu().numpy()
