"""A notebook's widgets in JupyterLab itself, served on loopback and driven through Chromium."""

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

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

PATIENCE = 180  # seconds; only a failure waits this long


@pytest.fixture
def notebook_url(tmp_path, data_folder):
    """show_recognition at preset smoke, in a JupyterLab that knows nothing of the user's own."""
    notebook = json.loads((NOTEBOOKS / "show_recognition.ipynb").read_bytes())
    (parameters,) = (cell for cell in notebook["cells"] if "parameters" in cell["metadata"].get("tags", []))
    parameters["source"].append(f"\npreset, data = 'smoke', {str(data_folder)!r}")
    with served(notebook, tmp_path) as url:
        yield url


@contextmanager
def served(notebook, tmp_path):
    (tmp_path / "show.ipynb").write_text(json.dumps(notebook))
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
            yield f"{address(server, tmp_path)}lab/tree/show.ipynb?token={private['JUPYTER_TOKEN']}"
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


def test_widgets_answer_in_jupyterlab(notebook_url):
    expect, patience = playwright.expect, PATIENCE * 1000
    with playwright.sync_playwright() as driver:
        # Tall enough for the whole notebook: JupyterLab draws only the cells in view.
        page = driver.chromium.launch(executable_path=CHROMIUM).new_page(
            viewport={"width": 1300, "height": 12000}
        )
        page.set_default_timeout(patience)
        page.goto(notebook_url)
        page.get_by_text(re.compile(r"\| Idle")).wait_for()
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        expect(page.locator(".strcr-finding")).to_be_attached()

        errors, reader = page.locator(".strcr-widget").first, page.locator(".strcr-widget").last
        page.get_by_label("Outcome").select_option("all")
        page.get_by_placeholder("in the label or a reading").fill(HOSTILE)
        expect(errors).to_contain_text("6 of 30 crops match", timeout=patience)
        expect(errors).to_contain_text(HOSTILE)

        for content, answer in [
            (b"no image", "corrupt image"),
            (words(1, 1)[0][0], "read by the consistency model"),
        ]:
            with page.expect_file_chooser() as chooser:
                page.locator("button.widget-upload").click()
            chooser.value.set_files({"name": "word.png", "mimeType": "image/png", "buffer": content})
            expect(reader).to_contain_text(answer, timeout=patience)
        expect(reader.locator("circle")).to_have_count(20)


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
