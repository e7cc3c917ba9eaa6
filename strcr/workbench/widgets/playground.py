"""The augmentation playground: one operation at any magnitude, and fresh draws of both policies."""

import ipywidgets

from strcr.augment.policies import Operation
from strcr.workbench.views.augmentations import POLICIES, describe_range, draw_views, operate, title
from strcr.workbench.views.samples import Sample
from strcr.workbench.views.tiles import Section, Tile, note
from strcr.workbench.widgets import markup
from strcr.workbench.widgets.panel import Panel

VIEWS = 12


def augmentation_playground(crops: Sample, simulated: bool) -> Panel:
    def render(crop: int, operation: Operation, position: float, reverse: bool, draw: int) -> str:
        low, high = operation.span or (0, 0)
        magnitude = (low + position * (high - low)) * (-1 if reverse and operation.is_geometry else 1)
        setting = f" {magnitude:.3g} of {describe_range(operation)}" if operation.span else ""
        pair = [
            Tile(crops.shown[crop - 1], [note("original")]),
            Tile(operate(operation, crops, crop - 1, [magnitude])[0], [note(operation.name + setting)]),
        ]
        drawn = [
            Section(
                title(policy), [Tile(view) for view in draw_views(policy, crops, [crop - 1] * VIEWS, draw)]
            )
            for policy in POLICIES
        ]
        return markup.sections([Section("", pair)], zoom=3) + markup.sections(drawn)

    operations = {f"{title(policy)}: {each.name}": each for policy in POLICIES for each in POLICIES[policy]}
    panel = Panel(
        render,
        simulated,
        crop=ipywidgets.IntSlider(1, 1, len(crops), description="Crop", disabled=len(crops) == 1),
        operation=ipywidgets.Dropdown(options=operations, index=len(operations) - 1, description="Operation"),
        position=ipywidgets.FloatSlider(1, min=0, max=1, step=0.02, description="Magnitude", readout=False),
        reverse=ipywidgets.Checkbox(description="Negative magnitude"),
        draw=ipywidgets.IntSlider(1, 1, 100, description="Draw"),
    )

    def enable_what_applies(_change: object) -> None:
        operation = panel.controls["operation"].value
        panel.controls["position"].disabled = not operation.span
        panel.controls["reverse"].disabled = not operation.is_geometry

    panel.controls["operation"].observe(enable_what_applies, "value")
    return panel
