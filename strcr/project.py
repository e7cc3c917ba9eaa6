"""`strcr init`: a folder of one's own with a copy of the notebooks."""

from pathlib import Path

from strcr.storage import atomic_write


def create_project(folder: Path) -> list[Path]:
    """Returns the notebooks that were there already with other content, which are left alone."""
    package = Path(__file__).parent
    # A wheel holds the notebooks inside the package, a checkout beside it.
    shipped = package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    for name in ("notebooks", "reports"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    kept = []
    for source in sorted(shipped.glob("*.ipynb")):
        copy = folder / "notebooks" / source.name
        if not copy.exists():
            with atomic_write(copy) as file:
                file.write(source.read_bytes())
        elif copy.read_bytes() != source.read_bytes():
            kept.append(copy)
    return kept
