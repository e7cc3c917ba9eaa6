"""Reading with an exported model."""

import os
from pathlib import Path

from strcr.errors import StrcrError
from strcr.portable.description import Description
from strcr.portable.preparing import Pixels
from strcr.portable.reading import BaseReader
from strcr.portable.words import Outputs


class Reader(BaseReader):
    """Reads on the CPU with a file that `strcr export` wrote."""

    def __init__(self, model: str | os.PathLike[str]) -> None:
        path = Path(model).expanduser()
        try:
            import onnxruntime  # strcr itself runs without it
        except ImportError:
            raise StrcrError(f"Reading with {path} needs onnxruntime: pip install onnxruntime") from None
        if not path.is_file():
            raise StrcrError(f"There is no model file at {path}.")
        try:
            self._session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower type
            raise StrcrError(f"{path} is not an ONNX model, or is damaged: {error}") from None
        metadata = self._session.get_modelmeta().custom_metadata_map
        super().__init__(Description.from_metadata(metadata, str(path)))

    def backend(self, images: Pixels) -> Outputs:
        return Outputs(*self._session.run(Outputs._fields, {"images": images}))
