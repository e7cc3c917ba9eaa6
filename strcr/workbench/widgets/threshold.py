"""The threshold slider: how many pseudo-labels are kept, how many are right, and which crops are at stake."""

import ipywidgets

from strcr.workbench.views.pseudo_labels import ConfidenceFilter
from strcr.workbench.widgets import markup
from strcr.workbench.widgets.panel import Panel

SHOWN = 12  # on each side of the threshold


def threshold_slider(confidence_filter: ConfidenceFilter, simulated: bool) -> Panel:
    def render(threshold: float) -> str:
        margin = confidence_filter.at_the_margin(threshold, SHOWN)
        return markup.paragraph(confidence_filter.summary(threshold)) + markup.sections(margin)

    slider = ipywidgets.FloatSlider(
        confidence_filter.threshold,
        min=0,
        max=1,
        step=0.01,
        description="Threshold",
        layout={"width": "40em"},
    )
    return Panel(render, simulated, threshold=slider)
