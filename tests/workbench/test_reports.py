import csv
import io
import itertools
import os
from contextlib import contextmanager

import nbformat
import pandas as pd
import pytest
from conftest import HOSTILE, NOTEBOOKS
from hypothesis import given
from hypothesis import strategies as st
from nbformat import v4

from strcr import workbench as wb
from strcr.errors import StrcrError
from strcr.workbench import tables
from strcr.workbench.reports.build import build_reports
from strcr.workbench.style import new_figure, use_style


def executed_notebook(path):
    counts = itertools.count(1)

    def cell(source, kind, **options):
        output = v4.new_output(
            "display_data", {"text/html": f"<p>{kind} output</p>"}, metadata={"strcr": kind}
        )
        return v4.new_code_cell(source, outputs=[output], execution_count=next(counts), **options)

    cells = [
        v4.new_markdown_cell("# A & B"),
        cell("raise SystemExit", "provenance"),
        cell("1 < 2", "table"),
        cell("bar()", "live"),
        cell("slider()", "figure", metadata={"tags": ["widget"]}),
        cell("conclude()", "finding"),
    ]
    nbformat.write(v4.new_notebook(cells=cells, metadata={"papermill": {"end_time": "noon"}}), path)
    return path


def test_an_executed_notebook_is_exported_as_it_is_with_the_finding_first(tmp_path):
    [report] = build_reports([executed_notebook(tmp_path / "a.ipynb")], tmp_path / "out", {})
    body = report.read_text().partition("<body>")[2]
    order = [
        body.index(part) for part in ("A &amp; B", "finding output", "table output", "provenance output")
    ]
    assert order == sorted(order)
    assert "1 &lt; 2" in body
    assert not any(part in body for part in ("live output", "figure output", "slider()"))
    assert 'href="a.html">A &amp; B</a></h3><p>finding output' in (tmp_path / "out/index.html").read_text()


def test_outputs_saved_by_hand_are_made_anew(tmp_path):
    cell = v4.new_code_cell(
        "print(6 * 7)", execution_count=1, outputs=[v4.new_output("stream", text="stale")]
    )
    nbformat.write(v4.new_notebook(cells=[cell]), tmp_path / "a.ipynb")
    [report] = build_reports([tmp_path / "a.ipynb"], tmp_path, {})
    assert "<pre>42" in report.read_text() and "stale" not in report.read_text()


def test_a_page_of_the_users_is_never_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(StrcrError, match="not written by strcr"):
        list(build_reports([executed_notebook(tmp_path / "a.ipynb")], tmp_path, {}))
    assert (tmp_path / "index.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("source", "parameters", "message"),
    [
        ("train.ipynb", {"presett": "smoke"}, "Did you mean 'preset'"),
        ("trian.ipynb", {}, "no notebook at"),
        ("../README.md", {}, "not a Jupyter notebook"),
    ],
)
def test_mistakes_are_named_before_anything_runs(source, parameters, message, tmp_path):
    with pytest.raises(StrcrError, match=message):
        list(build_reports([NOTEBOOKS / source], tmp_path / "out", parameters))
    assert not (tmp_path / "out").exists()


def test_text_stays_text_in_html_latex_and_plots():
    table = pd.DataFrame({HOSTILE: [HOSTILE], "points": [-1.25]})
    assert tables.to_html(table).count("&lt;b&gt;&amp;<span>$</span>x<span>$</span>") == 2
    assert tables.to_latex(table, HOSTILE).count(r"\textless{}b\textgreater{}\&\$x\$") == 3
    use_style()
    figure = new_figure(1)
    assert not figure.text(0, 0, r"$\nonsense$").get_parse_math()
    figure.savefig(io.BytesIO())


@given(st.text("=+-@ a,\"\n'", min_size=1))
def test_no_csv_cell_is_a_formula_and_numbers_stay_numbers(label):
    [row] = csv.DictReader(io.StringIO(tables.to_csv(pd.DataFrame({"label": [label], "points": [-1.25]}))))
    assert not row["label"].lstrip().startswith(tuple("=+-@"))
    assert row["label"] in (label, f"'{label}")
    assert row["points"] == "-1.25"


def test_a_setting_is_a_parameter_without_a_warning(tmp_path, caplog, capfd):
    declared = v4.new_code_cell("preset = 'auto'", metadata={"tags": ["parameters"]})
    used = v4.new_code_cell("import os; print(preset, steps, os.environ['STRCR_REPORTS'])")
    nbformat.write(v4.new_notebook(cells=[declared, used]), tmp_path / "a.ipynb")
    [report] = build_reports([tmp_path / "a.ipynb"], tmp_path, {"steps": "40"})
    assert f"<pre>auto 40 {tmp_path}" in report.read_text()
    assert "unknown parameter" not in caplog.text + capfd.readouterr().err
    assert "STRCR_REPORTS" not in os.environ


@contextmanager
def full_disk():
    """No file can grow past 20 bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("output", ["report", "figure", "table"])
def test_a_failed_write_leaves_the_earlier_output(output, tmp_path):
    notebook, source = wb.Notebook("out", "smoke"), executed_notebook(tmp_path / "a.ipynb")
    write = {
        "report": lambda: list(build_reports([source], notebook.folder, {})),
        "figure": lambda: notebook.figure(new_figure(1), "figure", "A figure."),
        "table": lambda: notebook.table(pd.DataFrame({"number": range(20)}), "table", "A table."),
    }[output]
    write()
    earlier = {path: path.read_bytes() for path in notebook.folder.iterdir()}
    with pytest.raises(OSError, match="too large"), full_disk():
        write()
    assert earlier and {path: path.read_bytes() for path in earlier} == earlier
