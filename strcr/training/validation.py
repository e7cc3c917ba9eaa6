"""Scores on the validation set: of the online model, and of the pseudo-labels that the target would give."""

from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from strcr.config import Config
from strcr.consistency.target import is_kept
from strcr.data.crops import Crops, CropSet, chunks
from strcr.evaluation.protocols import resolve_protocol, similarity
from strcr.evaluation.recognizer import Recognizer
from strcr.evaluation.scoring import evaluate
from strcr.hardware import Hardware
from strcr.model.network import Network


class Candidates(NamedTuple):
    """Readings that may become pseudo-labels. As in training, no crop is turned."""

    crops: Crops
    texts: list[str]
    tokens: Tensor
    confidence: NDArray[np.float32]

    @classmethod
    def of(cls, recognizer: Recognizer, crops: Crops) -> Self:
        tokens = torch.zeros(len(crops), recognizer.description.max_length + 1, dtype=torch.long)
        confidence = np.zeros(len(crops), np.float32)
        for rows, images in recognizer.batches(recognizer.pixels(crops)):
            reading = recognizer.inspect(images)
            tokens[rows, : reading.tokens.shape[1]] = reading.tokens.cpu()
            confidence[rows] = reading.confidence.cpu().numpy()
        return cls(crops, recognizer.model.charset.decode(tokens.tolist()), tokens, confidence)

    def kept(self, threshold: float) -> NDArray[np.bool_]:
        kept = is_kept(self.tokens, torch.from_numpy(self.confidence), threshold).numpy()
        kept[list(self.crops.problems)] = False
        return kept

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.array([len(text) for text in self.texts])

    def right(self, protocol: str) -> NDArray[np.bool_]:
        pairs = zip(self.crops.labels, self.texts, strict=True)
        return np.array([similarity(label, text, protocol) == 1 for label, text in pairs])


def score_validation(online: Network, crops: CropSet, config: Config, hardware: Hardware) -> dict[str, float]:
    recognizer = Recognizer(online, hardware)
    recognizer.turn_tall = False  # or that setting could choose another checkpoint
    pooled = evaluate(recognizer, {"validation": crops}, config.protocol).pooled
    return {
        "validation_accuracy": pooled.accuracy.value,
        "validation_one_minus_ned": pooled.one_minus_ned.value,
    }


def score_pseudo_labels(
    target: Network, crops: CropSet, config: Config, hardware: Hardware
) -> dict[str, int]:
    recognizer, protocol = Recognizer(target, hardware), resolve_protocol(config.protocol, config.charset)
    right: list[bool] = []
    for chunk in chunks(crops, recognizer.image_size):
        candidates = Candidates.of(recognizer, chunk)
        right += candidates.right(protocol)[candidates.kept(config.threshold)].tolist()
    return {"pseudo_labels": len(crops), "pseudo_labels_kept": len(right), "pseudo_labels_right": sum(right)}
