"""Lines of text in a photo, from a DB detector (Liao et al. 2020) in ONNX."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from strcr.data.crops import Pixels
from strcr.data.harvest.boxes import Box, enclose, grown, laid_down, sides
from strcr.errors import StrcrError
from strcr.published import DETECTOR

INSTALL = 'Harvesting needs the extra `harvest`: pip install "PATH_TO_CHECKOUT[harvest]".'
CONTRACT = (
    "A detector takes one float32 input [1, 3, H, W], BGR from -1 to 1, and its first output is "
    "a map [1, 1, h, w] of text probabilities from 0 to 1."
)
COARSE, FINE = 640, 1600  # a photo is searched at the areas of squares with these sides
STRIDE, LONGEST = 32, 4096  # the input's sides are multiples of the first, up to the second
TEXT, SURE = 0.3, 0.6  # probabilities: of each pixel of a line, and of its mean
UNCLIP = 1.6  # DB marks a line's core, which this ratio grows back
SMALL = 20  # pixels of the coarse input; a lower line is better seen in the fine one


class Detector:
    def __init__(self, path: str | Path | None = None) -> None:
        """The user's ONNX file or a folder with it, or else PP-OCRv6 small's detector."""
        if not importlib.util.find_spec("onnxruntime"):
            raise StrcrError(INSTALL)
        import onnxruntime

        self.path = _detector_file(path)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its errors are raised too
        options.enable_cpu_mem_arena = False  # the arena would grow with each new shape of photo
        options.intra_op_num_threads = cv2.getNumThreads()  # which, unlike its own count, heeds CPU quotas
        try:
            self._session = onnxruntime.InferenceSession(self.path, options, ["CPUExecutionProvider"])
        except Exception as error:  # its exceptions share no narrower base
            raise self._unfit(f"it is not an ONNX model ({error})") from None
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4:
            raise self._unfit(f"it takes {', '.join(f'{each.name} {each.shape}' for each in inputs)}")
        self._input = inputs[0]

    def lines(self, photo: Pixels) -> list[Box]:
        """Large text is found in a coarse copy of the photo, and a big photo's small text in a finer one."""
        side = (photo.shape[0] * photo.shape[1]) ** 0.5
        coarse = list(self._lines(photo, COARSE / side))
        if side < 1.5 * COARSE:
            return coarse
        large = [line for line in coarse if sides(line)[1] * COARSE / side >= SMALL]
        kept = large + _apart(list(self._lines(photo, min(FINE / side, 1))), large)
        return kept + _apart(coarse, kept)

    def _lines(self, photo: Pixels, scale: float) -> Iterator[Box]:
        probability = self._probability(photo, scale)
        stretch = np.array(photo.shape[1::-1]) / probability.shape[::-1]
        _, regions = cv2.connectedComponents((probability > TEXT).astype(np.uint8))
        means = np.bincount(regions.ravel(), probability.ravel()) / np.bincount(regions.ravel()).clip(1)
        sure = ((means > SURE)[regions] & (regions > 0)).astype(np.uint8)
        for outline in cv2.findContours(sure, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            if min(sides(enclose(outline))) >= 3:
                core = enclose((outline + 0.5) * stretch - 0.5)
                width, height = sides(core)
                yield laid_down(grown(core, UNCLIP * width * height / (2 * (width + height))))

    def _probability(self, photo: Pixels, scale: float) -> NDArray[np.float32]:
        height, width = (
            fixed
            if isinstance(fixed, int) and fixed > 0
            else min(max(round(side * scale / STRIDE), 1) * STRIDE, LONGEST)
            for fixed, side in zip(self._input.shape[2:], photo.shape[:2], strict=True)
        )
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        planes = cv2.resize(photo, (width, height), interpolation=method).transpose(2, 0, 1)[None, ::-1]
        try:
            output = self._session.run(None, {self._input.name: planes.astype(np.float32) / 127.5 - 1})[0]
        except Exception as error:
            raise self._unfit(f"it failed on an input of {list(planes.shape)} ({error})") from None
        output = np.asarray(output)
        if output.shape[:-2] not in ((1,), (1, 1)):
            raise self._unfit(f"its output has the shape {list(output.shape)}")
        if not -0.001 <= output.min() <= output.max() <= 1.001:
            raise self._unfit(f"its output runs from {output.min():.3g} to {output.max():.3g}")
        return np.asarray(output.reshape(output.shape[-2:]), np.float32)

    def _unfit(self, reason: str) -> StrcrError:
        return StrcrError(f"{self.path} cannot serve as a detector: {' '.join(reason.split())}. {CONTRACT}")


def _detector_file(named: str | Path | None) -> Path:
    if not named:
        return DETECTOR.named_by_variable() or DETECTOR.fetch()
    path = Path(named).expanduser()
    if found := path if path.is_file() else DETECTOR.find_in(path):
        return found
    raise StrcrError(f"There is no detector file at {path}.")


def _apart(boxes: list[Box], others: list[Box]) -> list[Box]:
    """The boxes that lie mostly outside all the others."""
    return [
        box
        for box in boxes
        if sum(cv2.intersectConvexConvex(box, other)[0] for other in others) < 0.4 * cv2.contourArea(box)
    ]
