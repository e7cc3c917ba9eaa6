"""Reading order: rows from the top down, and each row from the left."""

from collections.abc import Iterable

import numpy as np

from strcr.data.harvest.boxes import Box, sides


def in_reading_order(lines: Iterable[Box]) -> list[Box]:
    """Rows follow the slant that most of the text has, so a tilted page reads as a level one."""
    boxes = list(lines)
    if not boxes:
        return []
    edges = np.array([box[1] - box[0] for box in boxes])
    angles = np.arctan2(edges[:, 1], edges[:, 0])
    level = angles[abs(angles) <= np.pi / 4]  # standing lines have no say
    slant = np.median(level) if len(level) else 0
    centres = np.array([box.mean(0) for box in boxes])
    along, down = centres @ [np.cos(slant), np.sin(slant)], centres @ [-np.sin(slant), np.cos(slant)]
    rows: list[list[int]] = []
    for line in np.argsort(down).tolist():
        first = rows[-1][0] if rows else line
        if rows and down[line] - down[first] < min(sides(boxes[line])[1], sides(boxes[first])[1]) / 2:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [boxes[line] for row in rows for line in sorted(row, key=lambda line: along[line])]
