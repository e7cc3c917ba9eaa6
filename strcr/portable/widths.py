"""The widths of crops that keep their shape."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Aspect = TypeVar("Aspect", float, NDArray[np.float32])

TOO_WIDE = "too wide for one line of text (cut it into shorter lines)"


class Widths(NamedTuple):
    """In pixels, at the model's height. Padding depends on the crop alone, so its reading does too."""

    width_step: int
    least_width: int
    greatest_width: int
    padding_grey: int
    # With these, a crop is stretched to slope x its width + offset x its height, and needs no padding.
    # That gives more pixels to the small letters of tilted and loose crops, and fewer to long lines.
    stretch_slope: float = 0
    stretch_offset: float = 0

    def shape(self, aspect: Aspect) -> Aspect:
        """The aspect ratio that a crop is given, before rounding."""
        return aspect * (self.stretch_slope or 1) + self.stretch_offset

    def width(self, aspect: float, height: int) -> int:
        """To which a crop is resized."""
        step = self.width_step if self.stretch_slope else 1
        return step * max(round(height * self.shape(aspect) / step), 1)

    def padding(self, width: int) -> int:
        """What is added on the right: nothing to a crop that has been padded."""
        steps = (width + self.width_step - 1) // self.width_step
        return max(self.least_width, steps * self.width_step) - width
