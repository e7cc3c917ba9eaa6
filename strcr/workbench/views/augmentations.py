"""Table 1 from the code, each operation over its range, and the views that the policies draw."""

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor

from strcr.augment.policies import STRONG_COLOUR, STRONG_GEOMETRY, WEAK, Operation, augment
from strcr.data.crops import Pixels
from strcr.evaluation.recognizer import as_tensor
from strcr.workbench.views.gallery import gallery, in_rows
from strcr.workbench.views.samples import Sample
from strcr.workbench.views.tiles import Section, Tile, note

POLICIES = {"weak": WEAK, "strong": STRONG_COLOUR + STRONG_GEOMETRY}
STEPS = 6  # magnitudes shown of each operation
MEASURED_VIEWS = 1024


def title(policy: str) -> str:
    return f"{policy.capitalize()}Aug"


def describe_range(operation: Operation) -> str:
    if not operation.span:
        return "–"
    low, high = operation.span
    return f"±[{low:g}, {high:g}]" if operation.is_geometry else f"[{low:g}, {high:g}]"


def operation_table() -> pd.DataFrame:
    rows = [
        (title(policy), "geometry" if op.is_geometry else "colour", op.name, describe_range(op))
        for policy, operations in POLICIES.items()
        for op in operations
    ]
    return pd.DataFrame(rows, columns=["policy", "kind", "operation", "range"])


def operate(operation: Operation, crops: Sample, row: int, magnitudes: list[float]) -> Pixels:
    """One crop under each of the magnitudes."""
    images, aspects = _tensors(crops, [row] * len(magnitudes))
    return _pixels(operation.apply(images.float().contiguous(), torch.tensor(magnitudes).float(), aspects))


def draw_views(policy: str, crops: Sample, rows: list[int], seed: int) -> list[Pixels]:
    """As in training, crops of one width make a batch."""
    random, views = np.random.default_rng(seed), dict[int, Pixels]()
    widths = np.array([crops.shown[row].shape[1] for row in rows])
    for width in np.unique(widths):
        places = np.flatnonzero(widths == width).tolist()
        batch = augment(policy, *_tensors(crops, [rows[place] for place in places]), random)
        views.update(zip(places, _pixels(batch), strict=True))
    return [views[place] for place in range(len(rows))]


def operation_ranges(policy: str, crops: Sample) -> Figure:
    """The most colourful of the crops, on which every operation shows."""
    colour = np.ptp(crops.images, axis=3).mean((1, 2)) * crops.images.std((1, 2)).mean(1)
    rooms = np.array([Tile(image).room for image in crops.shown])
    row = int(np.argmax(np.where(rooms == rooms.min(), colour, -1)))  # a long line would not fit seven times
    sections = []
    for operation in POLICIES[policy]:
        magnitudes = _sweep(operation)
        tiles = [
            Tile(image, [note(f"{magnitude:.3g}" if operation.span else "applied")])
            for image, magnitude in zip(operate(operation, crops, row, magnitudes), magnitudes, strict=True)
        ]
        sections.append(Section(operation.name, [Tile(crops.shown[row], [note("original")]), *tiles]))
    return gallery(sections, STEPS + 1, beside=True)


def policy_views(crops: Sample, seed: int, columns: int = 7) -> Figure:
    originals = in_rows([Tile(crops.shown[column % len(crops)]) for column in range(columns)], columns)[0]
    rows = [column % len(crops) for column in range(len(originals))]
    sections = [Section("Original", originals)]
    for policy, draws in {"weak": 2, "strong": 5}.items():
        views = draw_views(policy, crops, rows * draws, seed)
        for draw in range(draws):  # a section each, so that a crop keeps its column
            tiles = [Tile(view) for view in views[draw * len(rows) :][: len(rows)]]
            sections.append(Section("" if draw else title(policy), tiles))
    return gallery(sections, columns)


def augmentation_findings(crops: Sample, seed: int) -> list[str]:
    rows = [view % len(crops) for view in range(MEASURED_VIEWS)]
    findings = []
    for policy, operations in POLICIES.items():
        pairs = zip(draw_views(policy, crops, rows, seed), rows, strict=True)
        by_view = np.array([np.abs(view - crops.shown[row].astype(np.int16)).mean() for view, row in pairs])
        findings.append(
            f"{title(policy)} has {len(operations)} operations. In {len(rows):,} views of "
            f"{'one crop' if len(crops) == 1 else f'{len(crops)} crops'}, it moved a pixel by "
            f"{by_view.mean():.1f} of 255 levels on average, and left {(by_view == 0).mean():.1%} of the "
            "views unchanged."
        )
    return findings


def _sweep(operation: Operation) -> list[float]:
    if not operation.span:
        return [0.0]
    if not operation.is_geometry:
        return [float(magnitude) for magnitude in np.linspace(*operation.span, STEPS)]
    return sorted(sign * float(size) for size in np.linspace(*operation.span, STEPS // 2) for sign in (-1, 1))


def _tensors(crops: Sample, rows: list[int]) -> tuple[Tensor, Tensor]:
    images = np.stack([crops.shown[row] for row in rows])
    return as_tensor(images, torch.device("cpu")), torch.from_numpy(crops.aspects[rows])


def _pixels(views: Tensor) -> Pixels:
    return views.permute(0, 2, 3, 1).to(torch.uint8).numpy()
