"""The widths of crops that keep their shape."""

from typing import NamedTuple

TOO_WIDE = "too wide for one line of text (cut it into shorter lines)"


class Widths(NamedTuple):
    """In pixels, at the model's height. Padding depends on the crop alone, so its reading does too."""

    width_step: int
    least_width: int
    greatest_width: int
    padding_grey: int

    def padding(self, width: int) -> int:
        """What is added on the right: nothing to a crop that has been padded."""
        steps = (width + self.width_step - 1) // self.width_step
        return max(self.least_width, steps * self.width_step) - width
