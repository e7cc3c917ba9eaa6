"""Progress in a notebook: outputs that are replaced in place, so the notebook does not grow."""

import os
import sys
import time
from typing import Any, ClassVar

from IPython.core.getipython import get_ipython
from IPython.display import DisplayHandle, display
from tqdm import tqdm

from strcr.workbench.style import block, text

TERMINAL_SECONDS = 15


def is_headless() -> bool:
    """True under papermill and nbconvert, which send cells with no way to ask for input."""
    kernel = getattr(get_ipython(), "kernel", None)
    return not (kernel and kernel.get_parent().get("content", {}).get("allow_stdin"))


class Slot:
    """One output, which appears when first filled. Reports leave it out."""

    def __init__(self) -> None:
        self._handle: DisplayHandle | None = None

    def clear(self) -> None:
        if self._handle:
            self._handle.update({"text/html": ""}, raw=True, metadata={"strcr": "live"})

    def fill(self, markup: str) -> None:
        bundle, metadata = {"text/html": block(markup, "live")}, {"strcr": "live"}
        if self._handle:
            self._handle.update(bundle, raw=True, metadata=metadata)
        else:
            self._handle = display(bundle, raw=True, metadata=metadata, display_id=True)


class NotebookBar(tqdm):  # type: ignore[type-arg]
    """A bar in the notebook or, under papermill, a line now and then on the terminal."""

    monitor_interval = 0
    # An output can be emptied but not removed, so the later bars of a cell take those of the earlier ones.
    _emptied: ClassVar[dict[int, list[Slot]]] = {}

    def __init__(self, **options: Any) -> None:
        self._slot: Slot | None = None
        self._printed = -float("inf")
        super().__init__(**options, ncols=0, gui=True)

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if not is_headless():
            self._slot = self._slot or (self._spare_slots() or [Slot()]).pop()
            self._slot.fill(f'<progress value="{self.n}" max="{self.total}"></progress> {text(self)}')
        elif self.n == self.total or time.monotonic() - self._printed > TERMINAL_SECONDS:
            self._printed = time.monotonic()
            terminal = getattr(
                sys.stderr, "_original_stdstream_copy", 2
            )  # ipykernel redirects 2 to the notebook
            os.write(terminal, f"\n{self}".encode())

    def close(self) -> None:
        if self._slot:
            self._slot.clear()
            self._spare_slots().append(self._slot)
            self._slot = None
        elif not self.disable and self.last_print_t > self.start_t:
            self.display()
        super().close()

    def _spare_slots(self) -> list[Slot]:
        return self._emptied.setdefault(getattr(get_ipython(), "execution_count", 0), [])
