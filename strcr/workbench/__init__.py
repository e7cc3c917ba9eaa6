"""All that notebooks call. Only this package knows Jupyter and matplotlib."""

from strcr.workbench.curves import training_curves
from strcr.workbench.notebook import Notebook
from strcr.workbench.parameters import parameter

__all__ = ["Notebook", "parameter", "training_curves"]
