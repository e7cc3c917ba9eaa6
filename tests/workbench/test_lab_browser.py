"""A notebook's widgets in JupyterLab itself, served on loopback and driven through Chromium."""

import io
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
import pytest
from conftest import HOSTILE, NOTEBOOKS, words, write_lmdb
from PIL import Image

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

PATIENCE = 180  # seconds; only a failure waits this long
LAST_CELLS = [
    """import time, strcr.progress
for _ in range(2):
    with strcr.progress.progress_bar("scoring", 3, "crop") as bar:
        time.sleep(1.1)
        bar.update()
nb.train(nb.config.replace(steps=1000, tag="stopped"), "long")""",
    "nb.config.replace(treshold=1)",
]
# WCAG's ratio of each element's colour to the page's.
CONTRASTS = """elements => {
    const light = (colour, under = [0, 0, 0]) => {
        const [r, g, b, alpha = 1] = colour.match(/[\\d.]+/g).map(Number);
        return [r, g, b].map((level, at) => alpha * level + (1 - alpha) * under[at]);
    };
    const luminance = levels => levels.reduce(
        (sum, level, at) => sum + [0.2126, 0.7152, 0.0722][at] * ((level / 255 + 0.055) / 1.055) ** 2.4,
        0.05);
    const ground = light(getComputedStyle(document.querySelector('.jp-Notebook')).backgroundColor);
    return elements.map(each => luminance(light(getComputedStyle(each).color, ground)) / luminance(ground));
}"""


@pytest.fixture
def notebook_url(tmp_path, data_folder, monkeypatch):
    """show_recognition at preset smoke, in a JupyterLab that knows nothing of the user's own.

    It is opened from reports/, and ends in a training that has to be stopped and in a mistake.
    """
    monkeypatch.delenv("STRCR_HOME")
    notebook = json.loads((NOTEBOOKS / "show_recognition.ipynb").read_bytes())
    (parameters,) = (cell for cell in notebook["cells"] if "parameters" in cell["metadata"].get("tags", []))
    parameters["source"].append(f"\npreset, data = 'smoke', {data_folder.name!r}")
    notebook["cells"] += map(nbformat.v4.new_code_cell, LAST_CELLS)
    (tmp_path / "reports").mkdir()
    with served(notebook, tmp_path, "reports/show.ipynb") as url:
        yield url


@contextmanager
def served(notebook, tmp_path, name="show.ipynb"):
    (tmp_path / name).write_text(json.dumps(notebook))
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    private = {name: str(tmp_path / name) for name in folders} | {"JUPYTER_TOKEN": secrets.token_hex()}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
        # These three would reach for the network.
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | private) as server:
        try:
            yield f"{address(server, tmp_path)}lab/tree/{name}?token={private['JUPYTER_TOKEN']}"
        finally:
            server.terminate()


def address(server, root):
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        for file in root.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json"):
            if (content := file.read_text()).endswith("}"):
                return json.loads(content)["url"]
        time.sleep(0.1)
    pytest.fail("JupyterLab did not start")


def large_word():
    """Over the 10 MiB at which Jupyter's server drops a message."""
    file = io.BytesIO()
    Image.open(io.BytesIO(words(1, 1)[0][0])).resize((3600, 1100)).save(file, "bmp")
    assert file.tell() > 11 * 2**20
    return file.getvalue()


def test_a_session_in_jupyterlab(notebook_url, tmp_path):
    expect, patience = playwright.expect, PATIENCE * 1000
    with playwright.sync_playwright() as driver:
        # Tall enough for the whole notebook: JupyterLab draws only the cells in view.
        page = driver.chromium.launch(executable_path=CHROMIUM).new_page(
            viewport={"width": 1300, "height": 9000}
        )
        page.set_default_timeout(patience)
        page.goto(notebook_url)
        page.get_by_text(re.compile(r"\| Idle")).wait_for()
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(page.locator(".strcr-finding")).to_be_attached(timeout=patience)

        bar = page.locator(".strcr-live", has_text=re.compile("long:.*loss"))
        expect(bar).to_be_attached(timeout=patience)
        assert page.locator("progress").count() == 1
        page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")
        failures = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        expect(failures).to_contain_text("Stopped.", timeout=patience)
        (checkpoint,) = tmp_path.glob("runs/*/checkpoint.pt")
        assert failures.inner_text().strip() == (
            f"Stopped. The run is saved in {checkpoint.parent}. Run this again to go on."
        )
        expect(page.locator("progress")).to_have_count(0)
        assert not (tmp_path / "reports" / "runs").exists()
        page.locator(".jp-CodeCell .cm-content").last.click()
        page.keyboard.press("Control+Enter")
        mistake = "StrcrError: Unknown setting 'treshold'. Did you mean 'threshold'?"
        expect(failures.last).to_have_text(mistake, timeout=patience)

        errors, reader = page.locator(".strcr-widget").first, page.locator(".strcr-widget").last
        page.get_by_label("Outcome").select_option("all")
        page.get_by_placeholder("in the label or a reading").fill(HOSTILE)
        expect(errors).to_contain_text("6 of 30 crops match", timeout=patience)
        expect(errors).to_contain_text(HOSTILE)

        for name, content, answer in [
            ("empty.png", b"", "corrupt image"),
            ("phone.jpg", b"\0\0\0\x18ftypheic", "HEIC must be converted"),
            ("large.bmp", large_word(), "read by the consistency model"),
            ("logo.svg", b"<svg/>", "SVG must be converted"),
            ("word.png", words(1, 1)[0][0], "read by the consistency model"),
        ]:
            chosen = {"name": name, "mimeType": "image/png", "buffer": content}
            page.get_by_label("Image of a word").set_input_files(chosen)
            expect(reader).to_contain_text(re.compile(f"{name}.*{answer}"), timeout=patience)
        expect(reader.locator("circle")).to_have_count(20)

        page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
        page.locator("body[data-jp-theme-light=false]").wait_for(state="attached")
        page.locator("#jupyterlab-splash").wait_for(state="detached")
        assert min(page.locator(".strcr-widget :is(p, b, span)").evaluate_all(CONTRASTS)) > 7
        page.set_viewport_size({"width": 700, "height": 9000})
        page.wait_for_function("document.querySelector('.jp-Notebook').clientWidth < 700")
        boxes = page.locator(".strcr-controls, .widget-html:has(.strcr-widget)")
        assert max(boxes.evaluate_all("all => all.map(box => box.scrollWidth - box.clientWidth)")) <= 1


def test_crops_are_labeled_from_the_keyboard_across_a_restart(tmp_path):
    expect, patience = playwright.expect, PATIENCE * 1000
    write_lmdb(tmp_path / "data" / "unlabeled", words(1, 30)[0])
    code = "import strcr.workbench.widgets as w, strcr; w.labeller('data', strcr.Config(), 2, 1)"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    with served(notebook, tmp_path) as url, playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM).new_page()
        page.set_default_timeout(patience)
        page.goto(url)
        page.get_by_text(re.compile(r"\| Idle")).wait_for()
        widget, field = page.locator(".strcr-labeller"), page.get_by_label("Text in the crop")

        def press(key, *shown):
            page.keyboard.press(key)
            for text in shown:
                expect(widget).to_contain_text(text, timeout=patience)
            page.wait_for_function("document.querySelector('.strcr-labeller img').complete")
            expect(field).to_be_focused()

        def start(*shown):
            page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
            expect(widget).to_contain_text("click in the field", timeout=patience)
            field.click()
            press("Enter", *shown)

        start("Test crop 1 of 2")
        reading = field.input_value()
        press("Enter", "Test crop 2 of 2")
        press("ArrowDown", "1 labeled, 1 skipped")
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        start("Test crop 2 of 2", "1 labeled, 1 skipped")
        page.keyboard.type("a slip")
        press("Enter", "Training crop 1 of 1")
        press("ArrowUp", "Test crop 2 of 2")
        page.keyboard.type(HOSTILE)
        press("Enter", "Training crop 1 of 1")
    rows = (tmp_path / "data/test/random_sample/labels.jsonl").read_text().splitlines()
    assert [json.loads(row)["label"] for row in rows] == [reading, HOSTILE]
