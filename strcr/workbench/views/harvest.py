"""The words that harvesting finds, drawn on their photos."""

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from strcr.data.crops import evenly_spaced
from strcr.data.harvest import Detector, find_words, list_photos
from strcr.data.images import UnreadableImage, open_image
from strcr.workbench.parameters import parameter
from strcr.workbench.style import ACCENT, PAGE_WIDTH, new_figure
from strcr.workbench.views.lettering import lettering
from strcr.workbench.views.tiles import shorten

COLUMNS, SHOWN_SIDE = 3, 1200


def detected_words(
    photos: str | Path, count: int = 6, detector: str | Path | None = None, lines: bool = False
) -> Figure:
    """One photo, or `count` from all over a folder."""
    files, finder = list_photos(photos).files, Detector(detector)
    chosen = evenly_spaced(len(files), max(count, 1))
    columns = min(len(chosen), COLUMNS)
    rows = math.ceil(len(chosen) / columns)
    figure = new_figure(0.9 * rows * PAGE_WIDTH / max(columns, 1.5))
    for place, file in enumerate((files[index] for index in chosen), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_axis_off()
        try:
            photo = open_image(file)
        except UnreadableImage as error:
            outcome = error.reason
        else:
            words, extent = (
                find_words(photo, finder, parameter("lines", lines, bool)),
                (0, photo.width, photo.height, 0),
            )
            outcome = f"{len(words)} found"
            photo.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
            axes.imshow(np.asarray(photo), extent=extent)
            for word in words:
                for colour, width in (("black", 1.8), (ACCENT, 0.9)):  # visible on any background
                    axes.add_patch(Polygon(word, fill=False, edgecolor=colour, linewidth=width))
        axes.set_title("", loc="left").set(**lettering(f"{shorten(file.name, 24)}: {outcome}"))
    return figure
