"""Where a harvested crop was cut from. Its LMDB keeps that under the key origin-%09d, as JSON."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from strcr.data.harvest.boxes import Box
from strcr.data.lmdb_set import LmdbSet
from strcr.data.stored import StoredSet, open_set
from strcr.storage import check_format

FORMAT = 1


class Origin(NamedTuple):
    photo: Path
    box: Box

    def encode(self) -> bytes:
        box = self.box.astype(float).round(1).tolist()
        return json.dumps({"format": FORMAT, "photo": str(self.photo.absolute()), "box": box}).encode()


def origin_of(crops: str | Path | StoredSet, index: int) -> Origin | None:
    """Of the crop at `index`, counted from 0. None unless it was harvested."""
    stored = crops if isinstance(crops, StoredSet) else open_set(Path(crops).expanduser(), labeled=False)
    if not 0 <= index < len(stored):
        raise IndexError(f"{stored.path} has {len(stored):,} crops, and none at index {index}.")
    if not isinstance(stored, LmdbSet) or not (encoded := stored.values(np.array([index]), b"origin")[0][0]):
        return None
    fields = json.loads(encoded)
    check_format(stored.path, fields["format"], FORMAT)
    return Origin(Path(fields["photo"]), np.array(fields["box"], np.float32))
