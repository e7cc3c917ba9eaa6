"""A file chooser for files of any size that an image may have.

`ipywidgets.FileUpload` sends a file as one message, and Jupyter's server drops the connection at 10 MiB.
"""

import base64
import html
import json
from importlib.resources import files

import ipywidgets
import traitlets

SEND = (files(__package__) / "file_chooser.js").read_text()
LARGEST_MB = 200


class FileChooser(ipywidgets.HBox):  # type: ignore[misc]
    """`value` holds the last file that has arrived whole, as a dictionary of its `name` and `content`."""

    value = traitlets.Any(())

    def __init__(self, label: str) -> None:
        field = ipywidgets.HTML(
            f'<input type="file" accept="image/*" aria-label="{html.escape(label)}" '
            f'data-largest-mb="{LARGEST_MB}" onchange="{html.escape(SEND)}"> <output></output>'
        )
        channel, self._receipt = (ipywidgets.Text(layout={"display": "none"}) for _ in range(2))
        channel.observe(self._receive, "value")
        super().__init__(
            [field, channel.add_class("strcr-channel"), self._receipt.add_class("strcr-receipt")]
        )
        self.add_class("strcr-chooser")
        self._content = bytearray()

    def _receive(self, change: dict[str, str]) -> None:
        ticket, name, size, start, piece = json.loads(change["new"])
        self._content[start:] = base64.b64decode(piece)
        try:
            if len(self._content) == size:
                self.value = [{"name": name, "content": bytes(self._content)}]
                self._content.clear()
        finally:
            self._receipt.value = ticket
