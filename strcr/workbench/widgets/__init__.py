"""The widgets of the notebooks. Reports leave them out, and show the views instead."""

from strcr.workbench.widgets.errors import error_browser
from strcr.workbench.widgets.labelling import labeller
from strcr.workbench.widgets.panel import Panel
from strcr.workbench.widgets.playground import augmentation_playground
from strcr.workbench.widgets.runs import run_browser
from strcr.workbench.widgets.threshold import threshold_slider
from strcr.workbench.widgets.upload import image_reader

__all__ = [
    "Panel",
    "augmentation_playground",
    "error_browser",
    "image_reader",
    "labeller",
    "run_browser",
    "threshold_slider",
]
