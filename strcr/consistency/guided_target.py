"""A target model that follows hints, and takes a second look at the crops that the filter would drop."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from strcr.config import Config
from strcr.consistency.target import TargetModel
from strcr.model.network import Network, Reading
from strcr.portable.fitting import best_ctc_word, hinted
from strcr.portable.words import Outputs, Word

GAIN = 2  # a second look must be this many times as confident: the best of several is otherwise overconfident


def _wider(crops: Tensor, height: int) -> Tensor:
    return functional.interpolate(crops, (height, int(1.4 * crops.shape[3])), mode="bilinear")


def _zoomed(crops: Tensor) -> Tensor:
    height = crops.shape[2]
    return _wider(crops[:, :, height // 7 : -(height // 7)], height)


LOOKS: dict[str, Callable[[Tensor], Tensor]] = {
    "turned": lambda crops: crops.flip(2, 3),
    "wider": lambda crops: _wider(crops, crops.shape[2]),  # for small text, which needs more columns
    "zoomed": _zoomed,  # for loose crops
}


class GuidedTarget(TargetModel):
    IS_GUIDED = True

    def __init__(self, online: Network, config: Config) -> None:
        super().__init__(online, config.ema_decay)
        self._hints, self._config = online.description.hints, config

    @torch.no_grad()
    def read(self, crops: Tensor) -> Reading:
        return self._search(crops) if self.model.IS_CTC else self._filter(super().read(crops))

    def _filter(self, reading: Reading) -> Reading:
        """These logits are the consistency loss's target, so hints only reject a reading."""
        assert self._hints
        rows = zip(reading.tokens.tolist(), reading.steps.sum(1).tolist(), strict=True)
        fits = [self._hints.accepts(tokens[: steps - 1]) for tokens, steps in rows]
        return reading._replace(trust=reading.confidence.where(reading.tokens.new_tensor(fits) > 0, -1))

    def _search(self, crops: Tensor) -> Reading:
        """The CTC loss needs only the text, so it can come from the hints or from another look."""
        words, turned = self._words(crops), [False] * len(crops)
        for look in self._config.second_looks:
            rows = [
                row
                for row, word in enumerate(words)
                if word.confidence < min(self._config.threshold, 1 / GAIN)
            ]
            for row, word in zip(rows, self._words(LOOKS[look](crops[rows])) if rows else (), strict=True):
                if word.confidence > GAIN * words[row].confidence:
                    words[row], turned[row] = word, look == "turned"
        charset = self.model.charset  # a correction can be longer than its max_length
        texts = ["" if word.problem or charset.objection(word.text) else word.text for word in words]
        encoded = charset.encode(texts)[:, : max(map(len, texts)) + 1]
        tokens = torch.tensor(encoded, dtype=torch.long, device=crops.device)
        trust = crops.new_tensor([word.confidence for word in words])
        return Reading(crops.new_zeros(*tokens.shape, 1), tokens, None, trust, crops.new_tensor(turned) > 0)

    def _words(self, crops: Tensor) -> list[Word]:
        parts = self.model.read_briefly(self.model.encode(crops))
        tokens, probabilities, by_column = (part.cpu().numpy() for part in parts)
        outputs = Outputs(tokens, probabilities, probabilities.prod(1), by_column.__getitem__)
        words = outputs.words(self.model.charset.symbols)
        if not (hints := self._hints):
            return words
        return [hinted(word, outputs, row, hints, best_ctc_word) for row, word in enumerate(words)]
