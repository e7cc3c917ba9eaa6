"""Every notebook, executed through papermill at preset smoke, and what it produced."""

import csv
import json
import shutil
import subprocess
import sys

import nbformat
import papermill
import pytest
from conftest import HOSTILE, NOTEBOOKS, write_data_folder
from PIL import Image, ImageDraw

from strcr.cli import main

ALL = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb"))
ARMS = {
    "ablate_augmentation": 6,
    "ablate_components": 9,
    "ablate_original_setting": 2,
    "ablate_temperature": 5,
    "ablate_threshold": 6,
    "ablate_unlabeled_size": 6,
    "compare_methods": 6,
    "compare_networks": 6,
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder from `strcr init`, with data. Its notebooks share runs, as a user's do."""
    folder = tmp_path_factory.mktemp("project")
    assert main(["init", str(folder)]) == 0
    write_data_folder(folder / "data")
    return folder


@pytest.fixture(autouse=True)
def in_project(home, project, monkeypatch):
    monkeypatch.delenv("STRCR_HOME")
    monkeypatch.chdir(project)


def execute(name, out, **parameters):
    return papermill.execute_notebook(
        NOTEBOOKS / f"{name}.ipynb",
        out / f"{name}.ipynb",
        {"preset": "smoke", **parameters},
        progress_bar=False,
    )


def outputs(notebook, kind=None):
    found = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return (
        [output.data["text/html"] for output in found if output.get("metadata", {}).get("strcr") == kind]
        if kind
        else found
    )


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def papermill_command(*arguments, cwd):
    command = [sys.executable, "-m", "papermill", *map(str, arguments), "-p", "preset", "smoke"]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", ALL)
def test_notebook_is_committed_clean_and_short(name):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    assert max(len(cell.source.splitlines()) for cell in code) <= 20
    assert [cell.metadata.get("tags") for cell in code].count(["parameters"]) == 1


@pytest.mark.parametrize("name", ALL)
def test_notebook_runs_and_saves_what_it_shows(name, project, tmp_path):
    if name == "show_runs":  # which trains nothing
        for kind in ([], ["--supervised"]):
            assert main(["train", "--preset", "smoke", "--data", "data", *kind]) == 0
    notebook = execute(name, tmp_path, data="data")
    printed = [output for output in outputs(notebook) if output.output_type in ("error", "stream")]
    # After six steps, the noisy student's teacher is sure of nothing.
    assert all("None of the teacher's readings" in output.get("text", "") for output in printed)
    assert len(outputs(notebook, "provenance")) == 1
    assert (tmp_path / f"{name}.ipynb").stat().st_size < 8_000_000
    if name == "start_here":
        assert all(f"({other}.ipynb)" in notebook.cells[0].source for other in ALL if other != name)
        return
    saved = project / "reports" / name
    assert len(outputs(notebook, "finding")) == 1 + (name == "own_data")  # which also gives its paths
    assert len(list(saved.glob("*.pdf"))) == len(outputs(notebook, "figure")) > 0
    assert len(list(saved.glob("*.csv"))) == len(list(saved.glob("*.tex"))) == len(outputs(notebook, "table"))
    shown = "".join(outputs(notebook, "table") + outputs(notebook, "finding"))
    assert "<b>&" not in shown and "simulated" not in shown.lower()
    if name in ARMS or name == "train":  # these reports may be shared when the images may not
        assert not any(b"/Subtype /Image" in figure.read_bytes() for figure in saved.glob("*.pdf"))
    if name in ARMS:
        benchmarks = rows(saved / "benchmarks.csv")
        assert len(benchmarks) == ARMS[name]
        assert list(benchmarks[0]) == [
            "arm",
            f"{HOSTILE} (6)",
            "signs (24)",
            "pooled (30)",
            "pooled exact match",
            "pooled CER",
            "seconds",
        ]
        claims = rows(next(saved.glob("*claims.csv")))
        assert not any("did not run" in claim["comparison"] for claim in claims)
        assert "cannot measure seed noise" in shown
    if name.startswith("ablate_"):
        assert any(row["paper's accuracy"] for row in rows(saved / "summary.csv"))
        assert "far larger scale" in shown
    if name == "compare_networks":
        networks = rows(saved / "networks.csv")
        assert len({row["parameters"] for row in networks if int(row["crops a second"]) > 0}) == 3


def test_own_data_goes_from_photos_to_an_exported_model_without_labels(tmp_path, monkeypatch):
    pytest.importorskip("rapidocr")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    photo = Image.new("RGB", (640, 300), "wheat")
    ImageDraw.Draw(photo).text((40, 40), "FRESH BREAD\nOPEN DAILY", "navy", font_size=64, spacing=50)
    photo.save(tmp_path / "photos" / "shop.jpg")
    notebook = execute("own_data", tmp_path, photos="photos")
    assert "accuracy is unknown" in outputs(notebook, "finding")[0]
    assert len(list(tmp_path.glob("runs/consistency-*/model.onnx"))) == 1


def test_train_takes_one_seed_or_several(project, tmp_path):
    execute("train", tmp_path, data="data", seeds="1,0")
    table = rows(project / "reports/train/scores.csv")[-4:]
    assert [row["set"] for row in table] == ["pooled, seed 1"] * 2 + ["pooled, seed 0"] * 2
    execute("train", tmp_path, data="data", seed=1)
    assert rows(project / "reports/train/scores.csv")[-1] == table[1] | {"set": "pooled"}


def test_typed_parameters_and_the_same_runs_from_either_folder(tmp_path):
    assert main(["init", str(tmp_path)]) == 0
    typed = ["-p", "thresholds", "1e-3", "-p", "projection", "false", "-p", "seeds"]
    first = papermill_command(
        "notebooks/ablate_threshold.ipynb", "reports/out.ipynb", *typed, "[0,1]", cwd=tmp_path
    )
    assert first.returncode == 0, first.stderr
    models = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*/model.safetensors")}
    assert len(models) == 6  # a warm start, a twin and an arm, for each seed
    settings = [json.loads(path.with_name("run.json").read_text())["settings"] for path in models]
    assert {(s["seed"], s["threshold"], s["projection"]) for s in settings if s["consistency"]} == {
        (0, 0.001, False),
        (1, 0.001, False),
    }
    assert "SD over seeds" in rows(tmp_path / "reports/ablate_threshold/summary.csv")[0]

    second = papermill_command("ablate_threshold.ipynb", *typed, "0,1", cwd=tmp_path / "notebooks")
    assert second.returncode == 0, second.stderr
    printed = nbformat.reads(second.stdout, as_version=4)
    for kind in ("finding", "figure", "table"):
        assert all("simulated" in markup.lower() for markup in outputs(printed, kind))
    assert {path: path.stat().st_mtime_ns for path in tmp_path.glob("**/model.safetensors")} == models


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"treshholds": 0.5}, "Did you mean 'thresholds'"),
        ({"thresholds": "0.5,2"}, "threshold='2'"),
        ({"threshold": 0.3}, "the setting under study"),
    ],
)
def test_a_mistake_fails_before_any_training(parameters, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(papermill.PapermillExecutionError) as raised:
        execute("ablate_threshold", tmp_path, **parameters)
    assert message in raised.value.evalue
    assert not (tmp_path / "runs").exists()


def test_a_report_opens_offline_and_reads_like_a_paper(tmp_path, capsys):
    out = tmp_path / "shared"
    notebooks = ["notebooks/train.ipynb", "notebooks/show_augmentations.ipynb"]
    assert main(["report", *notebooks, "--out", str(out), "-p", "preset", "smoke", "-p", "data", "data"]) == 0
    assert capsys.readouterr().out.split() == [
        str(out / f"{name}.html") for name in ("train", "show_augmentations", "index")
    ]
    assert (out / "train" / "curves.pdf").read_bytes().startswith(b"%PDF")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_context(offline=True).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((out / "index.html").as_uri())
        page.get_by_role("link", name="Do unlabeled crops help").click()
        assert page.locator("h1 + div").get_attribute("class").startswith("strcr-finding")
        assert page.locator("main > :last-child").get_attribute("class").startswith("strcr-provenance")
        assert HOSTILE in page.locator(".strcr-table").first.inner_text()
        assert page.locator("details").count() > 0 == page.locator("details[open], script").count()
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
        assert all(url.startswith(("file:", "data:")) for url in requests)
        browser.close()
