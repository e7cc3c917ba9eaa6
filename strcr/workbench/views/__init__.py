"""The figures and tables of the show_* notebooks, and the statements computed from them."""

from strcr.workbench.views.adaptation import Adaptation
from strcr.workbench.views.audit import DataAudit
from strcr.workbench.views.augmentations import (
    augmentation_findings,
    operation_ranges,
    operation_table,
    policy_views,
)
from strcr.workbench.views.comparison import Comparison
from strcr.workbench.views.domain_gap import DomainGap
from strcr.workbench.views.harvest import detected_words
from strcr.workbench.views.inspection import attention, readers, reading_steps, rectification
from strcr.workbench.views.mistakes import accuracy_by_length, confusions, mistake_findings, mistake_table
from strcr.workbench.views.pseudo_labels import ConfidenceFilter
from strcr.workbench.views.runs import NO_SCORES, RunList, workspace_table
from strcr.workbench.views.samples import SampleSize, examples, open_image

__all__ = [
    "NO_SCORES",
    "Adaptation",
    "Comparison",
    "ConfidenceFilter",
    "DataAudit",
    "DomainGap",
    "RunList",
    "SampleSize",
    "accuracy_by_length",
    "attention",
    "augmentation_findings",
    "confusions",
    "detected_words",
    "examples",
    "mistake_findings",
    "mistake_table",
    "open_image",
    "operation_ranges",
    "operation_table",
    "policy_views",
    "readers",
    "reading_steps",
    "rectification",
    "workspace_table",
]
