"""All that notebooks call. Only this package knows Jupyter and matplotlib."""

from strcr.workbench.curves import training_curves
from strcr.workbench.notebook import Notebook
from strcr.workbench.own_data import export_run, own_crops, photos_table, ways_to_read
from strcr.workbench.parameters import parameter
from strcr.workbench.studies import paper
from strcr.workbench.studies.claims import Claim
from strcr.workbench.studies.equal_time import at_equal_seconds, show_times, times_taken, with_equal_time
from strcr.workbench.studies.figures import benchmark_figure, difference_figure, show_differences
from strcr.workbench.studies.findings import conclude, ranking
from strcr.workbench.studies.jobs import commands
from strcr.workbench.studies.networks import show_networks
from strcr.workbench.studies.plan import from_nothing
from strcr.workbench.studies.sharpening import sharpening_figure
from strcr.workbench.studies.study import Study
from strcr.workbench.studies.sweeps import grid_figure, show_grid, show_sweep, sweep_figure
from strcr.workbench.studies.tables import pseudo_label_table, show_benchmarks, show_results
from strcr.workbench.studies.variants import SUPERVISED, grid, select, sweep

__all__ = [
    "SUPERVISED",
    "Claim",
    "Notebook",
    "Study",
    "at_equal_seconds",
    "benchmark_figure",
    "commands",
    "conclude",
    "difference_figure",
    "export_run",
    "from_nothing",
    "grid",
    "grid_figure",
    "own_crops",
    "paper",
    "parameter",
    "photos_table",
    "pseudo_label_table",
    "ranking",
    "select",
    "sharpening_figure",
    "show_benchmarks",
    "show_differences",
    "show_grid",
    "show_networks",
    "show_results",
    "show_sweep",
    "show_times",
    "sweep",
    "sweep_figure",
    "times_taken",
    "training_curves",
    "ways_to_read",
    "with_equal_time",
]
