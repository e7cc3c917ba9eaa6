"""`strcr.portable` as a package of its own, for programs that have no strcr."""

import re
from pathlib import Path

from strcr import errors, portable

READER = "strcr_reader"


def reader_files(folder: Path) -> dict[Path, bytes]:
    """What each file of the copy holds. Its imports are made relative, so it works under any name."""
    sources = [Path(errors.__file__), *sorted(Path(portable.__file__).parent.glob("*.py"))]
    return {
        folder / source.name: re.sub(rb"(?m)^from strcr(\.portable)?\.", b"from .", source.read_bytes())
        for source in sources
    }
