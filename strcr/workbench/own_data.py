"""The steps of the own_data notebook that make files: photos to crops, and a run to an ONNX model."""

from pathlib import Path

from strcr.convert.export import export_onnx
from strcr.convert.loading import load_model
from strcr.data.harvest import harvest
from strcr.data.image_files import find_images
from strcr.errors import StrcrError
from strcr.storage import digest, locked, runs_folder
from strcr.training.run import Run


def own_crops(data: str | Path | None, photos: str | Path | None) -> str | Path | None:
    """`data`, or the words of `photos`, which are harvested again only if the photos have changed."""
    if not photos:
        return data
    if data:
        raise StrcrError(
            "Give photos or data, not both. For a data folder, run: strcr harvest PHOTOS DATA/unlabeled"
        )
    files = [Path(file).absolute() for file in find_images([Path(str(photos)).expanduser()])]
    states = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
    folder = runs_folder() / f"harvest-{digest(states)}"
    with locked(folder):
        if not (folder / "unlabeled" / "data.mdb").exists():
            harvest(str(photos), folder / "unlabeled")
    return folder


def export_run(run: Run) -> Path:
    """Beside the run's own model, so that it never replaces the export of another."""
    with locked(run.folder):
        export_onnx(load_model(run), path := run.folder / "model.onnx", overwrite=True)
    return path
