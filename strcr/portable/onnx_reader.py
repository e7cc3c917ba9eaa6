"""Reading with an exported model."""

import base64
import dataclasses
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strcr.errors import StrcrError
from strcr.portable.description import Description
from strcr.portable.preparing import Pixels
from strcr.portable.reading import BaseReader
from strcr.portable.words import Floats, Outputs

STEP_GRAPH = "step_graph"  # in the metadata: one step of the decoder, as an ONNX model in base64


class Reader(BaseReader):
    """Reads on the CPU with a file that `strcr export` wrote."""

    def __init__(self, model: str | os.PathLike[str], *, own_hints: bool = True) -> None:
        """Without `own_hints`, the hints that were exported with the model are ignored."""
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
        description = Description.from_metadata(metadata, str(path))
        super().__init__(description if own_hints else dataclasses.replace(description, hints=None))

    def backend(self, images: Pixels) -> Outputs:
        tokens, probabilities, confidence, *columns = self._session.run(None, {"images": images})
        return Outputs(tokens, probabilities, confidence, lambda row: columns[0][row])  # only hints ask

    def step(self, columns: Floats, tokens: NDArray[np.int64], memory: Floats) -> tuple[Floats, Floats]:
        log_probabilities, memory = self._decoder.run(
            None, {"columns": columns, "tokens": tokens, "memory": memory}
        )
        return log_probabilities, memory

    @cached_property
    def _decoder(self) -> Any:
        graph = base64.b64decode(self._session.get_modelmeta().custom_metadata_map[STEP_GRAPH])
        return type(self._session)(graph, providers=self._session.get_providers())
