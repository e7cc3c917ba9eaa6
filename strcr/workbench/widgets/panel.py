"""What every widget is: controls above HTML that is a function of their values."""

from collections.abc import Callable
from typing import Any

import ipywidgets

from strcr.workbench.style import block
from strcr.workbench.widgets.markup import STYLE, paragraph

IN_JUPYTERLAB = "A widget: run this cell in JupyterLab."


def style_sheet() -> Any:
    return ipywidgets.HTML(STYLE, layout={"display": "none"})


class Panel:
    """`render` takes each control's value by name. Unlike `interact`, this lets its exceptions through."""

    def __init__(self, render: Callable[..., str], simulated: bool, **controls: Any) -> None:
        self.controls, self._render = controls, render
        self._footer = paragraph("Simulated data.") if simulated else ""
        self._view = ipywidgets.HTML()
        for control in controls.values():
            control.observe(self._redraw, "value")
        row = ipywidgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
        self._box = ipywidgets.VBox([row.add_class("strcr-controls"), self._view, style_sheet()])
        self._redraw()

    @property
    def html(self) -> str:
        return str(self._view.value)

    def _redraw(self, _change: object = None) -> None:
        values = {name: control.value for name, control in self.controls.items()}
        self._view.value = block(self._render(**values) + self._footer, "widget")

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self._box._repr_mimebundle_(**options) | {"text/plain": IN_JUPYTERLAB}
