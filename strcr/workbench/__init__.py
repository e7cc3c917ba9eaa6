"""All that notebooks call. Only this package knows Jupyter and matplotlib."""

from strcr.workbench.curves import training_curves
from strcr.workbench.notebook import Notebook
from strcr.workbench.own_data import export_run, own_crops, photos_table, ways_to_read
from strcr.workbench.parameters import parameter
from strcr.workbench.studies import paper
from strcr.workbench.studies.claims import Claim, conclude
from strcr.workbench.studies.figures import benchmark_figure, difference_figure, sweep_figure
from strcr.workbench.studies.sharpening import sharpening_figure
from strcr.workbench.studies.study import SUPERVISED, Study, select, sweep
from strcr.workbench.studies.tables import pseudo_label_table, show_benchmarks, show_results

__all__ = [
    "SUPERVISED",
    "Claim",
    "Notebook",
    "Study",
    "benchmark_figure",
    "conclude",
    "difference_figure",
    "export_run",
    "own_crops",
    "paper",
    "parameter",
    "photos_table",
    "pseudo_label_table",
    "select",
    "sharpening_figure",
    "show_benchmarks",
    "show_results",
    "sweep",
    "sweep_figure",
    "training_curves",
    "ways_to_read",
]
