"""The show and own_data notebooks, run cell by cell in this process, and reports in a browser."""

import shlex
import shutil

import nbformat
import pandas as pd
import pytest
from conftest import HOSTILE, NOTEBOOKS, words, write_lmdb
from nbformat import v4
from tiny import TINY, write_data, write_set

import strcr
from strcr import workbench as wb
from strcr.training.run import Run
from strcr.training.upkeep import name_run
from strcr.workbench import notebook as notebook_module
from strcr.workbench.reports.build import build_reports
from strcr.workbench.style import new_figure
from strcr.workbench.views.differences import differences


@pytest.fixture
def shown(monkeypatch):
    """The outputs that `Notebook` displays."""
    outputs = []

    def display(bundle, raw, metadata):
        outputs.append(v4.new_output("display_data", bundle, metadata=metadata))

    monkeypatch.setattr(notebook_module, "display", display)
    return outputs


def run_cells(name, containing="", **parameters):
    """The notebook's first two code cells, and those `containing` a text. Gives their variables."""
    cells = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4).cells
    first, second, *rest = (cell.source for cell in cells if cell.cell_type == "code")
    variables = {}
    exec(first, variables)
    variables |= {"preset": "smoke"} | parameters
    for source in [second, *(source for source in rest if containing in source)]:
        exec(source, variables)
    return variables


def test_show_recognition_misses_its_test_set_before_it_trains(tmp_path, home):
    write_lmdb(tmp_path / "data" / "unlabeled", words(1, 10)[0])
    with pytest.raises(strcr.StrcrError, match="has no test/"):
        run_cells("show_recognition", data=tmp_path / "data")
    assert not list(home.glob("runs/*/run.json"))


def test_show_runs_trains_nothing_and_says_every_difference_in_words(tmp_path, home, shown):
    run_cells("show_runs")
    assert "No run in this workspace" in shown[0].data["text/html"] and not list(home.glob("runs/*/run.json"))

    config = TINY.replace(data=write_data(tmp_path / "data"), steps=1, threshold=0.1)
    start = strcr.train(config.supervised_twin())
    name_run(start, "first")
    for settings in ({}, {"start_from": "first"}, {"method": "fixmatch", "seed": 1}):
        strcr.train(config.replace(**settings))
    write_set(tmp_path / "data" / "unlabeled", 10, 9, labeled=False)
    strcr.train(config.replace(threshold=0.2))
    trained = set(home.glob("runs/*/run.json"))
    shown.clear()
    variables = run_cells("show_runs")  # with no `data`, it finds the test sets by itself
    runs, page = variables["runs"], "".join(output.data["text/html"] for output in shown)
    assert set(home.glob("runs/*/run.json")) == trained and "Simulated" not in page
    described = set(runs.table()["run"])
    assert described == {
        "supervised",
        "paper",
        "paper, start_from=first",
        "paper, unlabeled crops=other, threshold=0.2",
        "fixmatch, seed=1",
    }
    assert "accuracy minus that of the reference, first (supervised)" in page
    assert runs.pair.has_images

    newest = max(runs.scores, key=lambda run: run.config.threshold)
    child = next(run for run in runs.scores if run.config.start_from)
    assert differences(child, newest) == {
        "start_from": ("first", "none"),
        "unlabeled crops": ("one set", "other"),
        "threshold": ("0.1", "0.2"),
    }
    assert run_cells("show_runs", reference=child.name)["runs"].reference == child
    wider = strcr.train(newest.config.replace(image_size="32x64", simulated_words=77))
    assert differences(wider, newest).keys() == {"image_size"}


def test_an_image_of_ones_own_is_not_called_simulated(tmp_path, shown):
    (tmp_path / "word.png").write_bytes(words(1, 1)[0][0])
    (cell,) = (
        c for c in nbformat.read(NOTEBOOKS / "show_augmentations.ipynb", 4).cells if "playg" in c.source
    )
    for image in (None, tmp_path / "word.png"):
        variables = run_cells("show_augmentations", "playground", image=image)
        assert ("Simulated data" in eval(cell.source, variables).html) == (image is None)
    wb.Notebook("out", "smoke").figure(new_figure(1), "own", "Mine.", own_image=True)
    assert "Simulated" not in shown[-1].data["text/html"]


def test_the_commands_of_own_data_name_the_run_and_its_export(tmp_path):
    run = Run(tmp_path / "my runs" / "$(one)")
    by_run, by_export, *_ = map(shlex.split, wb.ways_to_read(run, run.folder / "model.onnx"))
    assert (by_run[3], by_export[3]) == (str(run.folder), str(run.folder / "model.onnx"))


def test_a_report_can_be_read_on_a_phone(tmp_path, shown):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    nb = wb.Notebook("out", "smoke")
    nb.finding("A path: " + "/folder" * 30)
    nb.figure(new_figure(1), "figure", "A figure.")
    nb.table(pd.DataFrame({f"column_{number}": [1.5] for number in range(8)}), "wide", "Wide.")
    nb.table(pd.DataFrame({"set": [HOSTILE]}), "narrow", "Narrow.")
    nb.provenance()
    prose = "# Title\n\nIf $a<b$ then $\\text{<b>c}$, not $\\frac{$.\n\n$$" + "x_1 + " * 30 + "1$$"
    cells = [v4.new_markdown_cell(prose), v4.new_code_cell("x", outputs=shown, execution_count=1)]
    nbformat.write(
        v4.new_notebook(cells=cells, metadata={"papermill": {"end_time": "1"}}), tmp_path / "a.ipynb"
    )
    [report] = build_reports([tmp_path / "a.ipynb"], tmp_path / "out", {})

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_context(offline=True, viewport={"width": 390, "height": 800}).new_page()
        page.goto(report.as_uri())

        def cues():
            page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
            return [cue.is_visible() for cue in page.locator(":is(.strcr-figure, .strcr-table) .cue").all()]

        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert page.locator(".strcr-figure img").bounding_box()["width"] == 9 * 96
        assert cues() == [True, True, False]
        assert page.locator("p > math").all_text_contents() == ["a<b", "<b>c"]
        assert page.locator("math[display=block] msub").count() == 30
        assert page.locator("p > code").inner_text() == "\\frac{"
        assert all(part in page.locator("nav").inner_text() for part in ("Zheng et al.", "Preset: smoke."))
        page.set_viewport_size({"width": 1200, "height": 800})
        assert cues() == [False] * 3
        page.get_by_role("link", name="All reports").click()
        assert page.get_by_role("link", name="Title").is_visible()
        browser.close()
