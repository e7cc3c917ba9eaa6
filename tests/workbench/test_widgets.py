"""Controls are set from Python, where an exception in a callback reaches the test."""

import html
import re
from types import SimpleNamespace

import ipywidgets
import pytest
from conftest import HOSTILE, words, write_data_folder
from tiny import CPU, TINY

import strcr
from strcr.data.folder import Data
from strcr.model.trba import TRBA
from strcr.workbench import views, widgets
from strcr.workbench.widgets.file_chooser import FileChooser


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Twins on a data folder, and a run on simulated data."""
    root = tmp_path_factory.mktemp("widgets")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRCR_HOME", str(root))
        config = strcr.preset("smoke", data=write_data_folder(root / "data"))
        runs = {"supervised": strcr.train(config.supervised_twin()), "consistency": strcr.train(config)}
        simulated = strcr.train(strcr.preset("smoke", tag=HOSTILE))
        data, readers = Data(config), views.readers(runs, config)
        return SimpleNamespace(
            readers=readers,
            simulated=simulated,
            crops=views.examples(data, 0),
            comparison=views.Comparison(runs, data),
            kept=views.ConfidenceFilter(config, data, readers["consistency"], 50),
            runs=views.RunList(*runs.values(), data, newest=10),
        )


def shown(panel):
    return html.unescape(re.sub("<[^>]*>", "", panel.html))


def upload(name, content):
    return [{"name": name, "content": content}]


def values_of(control):
    if isinstance(control, ipywidgets.Dropdown):
        return control._options_values
    if isinstance(control, ipywidgets.Checkbox):
        return [True, False]
    if isinstance(control, ipywidgets.Text):
        return ["(", HOSTILE, "北", ""]
    if isinstance(control, FileChooser):
        return [upload("empty.png", b""), [], upload("word.png", words(1, 1)[0][0])]
    if isinstance(control.value, tuple):
        return [(control.min, control.min), (control.max, control.max), (control.min, control.max)]
    return [control.max, control.min]


PANELS = {
    "playground": lambda lab: widgets.augmentation_playground(lab.crops, False),
    "threshold": lambda lab: widgets.threshold_slider(lab.kept, False),
    "errors": lambda lab: widgets.error_browser(lab.comparison, False),
    "upload": lambda lab: widgets.image_reader(lab.readers, False),
    "runs": lambda lab: widgets.run_browser(lab.runs),
}


@pytest.mark.parametrize("name", PANELS)
def test_every_control_takes_every_kind_of_value(lab, name):
    panel = PANELS[name](lab)
    seen = {panel.html}
    for control in panel.controls.values():
        for value in values_of(control):
            control.value = value
            seen.add(panel.html)
    assert len(seen) > 2
    assert not any("<b>&" in markup or "$x$" in markup for markup in seen)


def test_an_upload_is_read_at_the_models_own_size():
    model = TRBA(TINY.replace(image_size="32x200", charset="жё").architecture)
    panel = widgets.image_reader({"wide": strcr.Recognizer(model, CPU)}, False)
    panel.controls["files"].value = upload("word.png", words(1, 1)[0][0])
    width, height = map(float, re.search(r'viewBox="0 0 (\S+) (\S+)"', panel.html).groups())
    assert width / height == pytest.approx(200 / 32, rel=1e-4)


def test_an_exception_in_a_callback_is_not_swallowed():
    panel = widgets.Panel(lambda number: str(1 / number), True, number=ipywidgets.IntSlider(1))
    assert "Simulated data" in shown(panel)
    with pytest.raises(ZeroDivisionError):
        panel.controls["number"].value = 0


def test_the_playground_spans_an_operations_range(lab):
    panel = PANELS["playground"](lab)
    controls = panel.controls
    controls["operation"].label, controls["reverse"].value = "StrongAug: Rotate", True
    assert "Rotate -14" in shown(panel)
    controls["position"].value = 0
    assert "Rotate -10" in shown(panel)
    controls["operation"].label = "StrongAug: Equalize"
    assert controls["position"].disabled and controls["reverse"].disabled


def test_the_slider_reports_the_threshold_it_is_at(lab):
    panel = PANELS["threshold"](lab)
    panel.controls["threshold"].value = 1
    assert "At threshold 1.00 the filter keeps 0 of 50" in shown(panel)


def test_the_error_browser_filters_and_pages(lab):
    panel = PANELS["errors"](lab)
    assert panel.controls["test_sets"].label == "all sets"
    panel.controls["changes"].label = "all"
    panel.controls["page"].value = 99
    assert "30 of 30 crops match. Page 2 of 2" in shown(panel)
    assert panel.html.count("<img") == 12
    panel.controls["search"].value = HOSTILE.upper()
    assert "6 of 30 crops match. Page 1 of 1" in shown(panel)
    assert HOSTILE in shown(panel)
    panel.controls["test_sets"].label = "signs"
    assert "0 of 30" in shown(panel)


def test_an_upload_is_read_and_a_corrupt_one_gets_a_message(lab, tmp_path):
    panel, image = PANELS["upload"](lab), words(1, 1)[0][0]
    panel.controls["files"].value = upload(HOSTILE, image[:60])
    assert shown(panel) == f"Cannot read {HOSTILE}: corrupt image."
    panel.controls["files"].value = upload("word.png", image)
    (tmp_path / "word.png").write_bytes(image)
    (word,) = lab.readers["consistency"].read(tmp_path / "word.png")
    assert f"{word.text or '(nothing)'}{word.confidence:.2f}" in shown(panel)


def test_the_run_browser_pairs_only_runs_with_the_same_test_sets(lab):
    panel = PANELS["runs"](lab)
    assert "On 30 test crops" in shown(panel)
    panel.controls["second"].value = lab.simulated
    assert "cannot be compared: they were scored on different test sets" in shown(panel)
    assert "simulated" in shown(panel) and HOSTILE in shown(panel)
    assert "test crops" not in shown(panel)
    errors = [f"{run.results.pooled.character_error_rate:.1f}" for run in (lab.runs.reference, lab.simulated)]
    assert "exact match (%)" in shown(panel) and f"CER (%){''.join(errors)}" in shown(panel)
