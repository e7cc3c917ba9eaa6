import dataclasses
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import words, write_lmdb
from hypothesis import given
from hypothesis import strategies as st

from strcr import presets
from strcr import workbench as wb
from strcr.config import BASE
from strcr.errors import StrcrError
from strcr.evaluation.statistics import proportion, unpaired_difference
from strcr.model.file import save_model
from strcr.model.kinds import new_network
from strcr.workbench import views


def test_unpaired_difference_matches_newcombes_worked_example():
    assert unpaired_difference(proportion(56, 70), proportion(48, 80)) == pytest.approx(
        (0.2, 0.0524, 0.3339), abs=1e-4
    )


@given(
    st.lists(st.integers(0, 999), min_size=1),
    st.sampled_from([",", ", ", " "]),
    st.sampled_from(["{}", "[{}]", " ({}) "]),
)
def test_a_list_is_understood_however_it_is_typed(numbers, separator, wrapping):
    assert wb.parameter("seeds", wrapping.format(separator.join(map(str, numbers))), list[int]) == numbers


@pytest.mark.parametrize("typed", ["", "[]", "0,x", 0.5, None])
def test_a_bad_list_names_its_parameter(typed):
    with pytest.raises(StrcrError, match="seeds"):
        wb.parameter("seeds", typed, list[int])


def test_arms_differ_in_their_setting_alone_and_share_what_they_can(home):
    notebook = wb.Notebook("study", "smoke")
    arms = wb.SUPERVISED | wb.sweep("threshold", "0,0.3") | {"no decay": {"weight_decay": 0}}
    study = wb.Study(notebook, arms, 0)
    low, usual = (study.arms[f"threshold {value}"].config.effective_settings() for value in (0, 0.3))
    assert {name for name in low if low[name] != usual[name]} == {"threshold"}
    assert len(list(home.glob("runs/*/model.safetensors"))) == 4 + 2  # weight decay needs a second warm start
    again = wb.Study(notebook, wb.sweep("temperature", notebook.config.temperature), 0)
    assert again.reference.runs == study.arms["threshold 0.3"].runs
    starts = [arm.warm_starts for arm in study.arms.values()]
    assert starts[0] == starts[1] == starts[2] != starts[3]


def test_settings_that_make_two_arms_one_run_are_refused(home):
    with pytest.raises(StrcrError, match="'full' and 'bare' are the same run"):
        wb.Study(
            wb.Notebook("study", "smoke", settings="projection=false"),
            {"full": {}, "bare": {"projection": False}},
        )
    assert not home.exists()


def test_the_seventh_ablation_of_the_docs_runs(home):
    page = (Path(__file__).parents[2] / "docs" / "ablations.md").read_text(encoding="utf-8")
    code = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0]
    assert len(code.strip().splitlines()) <= 12
    exec(code.replace('"auto"', '"smoke"'), {})
    assert {path.name for path in (home / "reports" / "ablate_ema").iterdir()} >= {"ema.pdf", "claims.csv"}


def test_arms_that_would_be_scored_by_different_rules_are_refused_before_training(home):
    notebook = wb.Notebook("study", "smoke")
    with pytest.raises(StrcrError, match="'plain' under 36, 'German' under letters"):
        wb.Study(notebook, {"plain": {}, "German": {"charset": notebook.config.charset + "äöüß"}})
    assert not list(home.rglob("run.json"))


def test_every_table_pools_a_crop_once_and_has_exact_match_and_character_error_rate(home, data_folder):
    images, labels = words(13, 24)  # those of the set `signs`
    write_lmdb(data_folder / "test" / "subset", images[:10], [label.swapcase() for label in labels[:10]])
    notebook = wb.Notebook("study", "smoke", data_folder)
    study = wb.Study(notebook, wb.SUPERVISED | {"consistency": {"consistency": True}}, [0, 1])
    errors = [
        sum(run.results.pooled.character_error_rate for run in arm.runs) / 2 for arm in study.arms.values()
    ]
    assert "leaves out 10" in study.scope and "over 30 test crops" in study.scope

    wb.show_results(study)
    benchmarks, summary = (pd.read_csv(notebook.folder / f"{name}.csv") for name in ("benchmarks", "summary"))
    assert list(benchmarks)[3:] == [
        "subset (10)",
        "pooled (30)",
        "pooled exact match",
        "pooled CER",
        "seconds",
    ]
    assert "exact match" in summary and list(summary["CER"]) == pytest.approx(errors, rel=1e-5)

    wb.show_benchmarks(study)
    pooled = pd.read_csv(notebook.folder / "scores.csv").query("set == 'pooled'")
    assert list(pooled["n"]) == [30, 30]
    assert "exact match" in pooled and list(pooled["CER"]) == pytest.approx(errors, rel=1e-5)

    comparison = views.Comparison({name: arm.runs[0] for name, arm in study.arms.items()}, notebook.data)
    assert list(comparison.table()["crops"][::2]) == [6, 24, 10, 30]
    assert "leaves out 10" in comparison.findings()[-1]


def test_numpys_values_name_the_same_arms_as_typed_ones():
    assert wb.sweep("threshold", np.linspace(0.1, 0.9, 5)) == wb.sweep("threshold", "0.1,0.3,0.5,0.7,0.9")
    assert wb.sweep("steps", np.logspace(1, 3, 3)) == wb.sweep("steps", list(np.array([10, 100, 1000])))
    assert wb.parameter("seeds", np.int64(3), list[int]) == [3]
    with pytest.raises(StrcrError, match=r"both be called 'threshold 0\.5'"):
        wb.sweep("threshold", [0.5, 0.50000001])


def test_a_study_goes_on_from_a_model_that_keeps_the_shape_of_crops(tmp_path, data_folder, capsys):
    start = tmp_path / "start.safetensors"
    save_model(new_network(presets.preset("smoke", keep_shape=True, rectifier_width=0).architecture), start)
    notebook = wb.Notebook("study", "smoke", data_folder, {"start_from": start, "steps": 2, "validations": 1})
    notebook._show = lambda markup, kind: print(markup) if kind != "figure" else None
    study = wb.Study(notebook, wb.SUPERVISED | wb.sweep("temperature", 0.5))
    assert study.reference.config.keep_shape and not study.reference.warm_starts
    assert "read with confidence" in wb.sharpening_figure(study).axes[0].get_title("left")
    wb.show_results(study)
    wb.conclude(study)
    shown = capsys.readouterr().out
    assert f"Its start model, {start}, reads 0.0%" in shown and "leave out the training of the start" in shown


def test_a_preset_that_goes_on_from_base_gives_way_to_scratch(monkeypatch):
    # With no settings left to inherit, the model is not loaded.
    monkeypatch.setitem(
        presets.PRESETS, "quick", dataclasses.replace(presets.PRESETS["quick"], start_from=BASE)
    )
    assert wb.from_nothing("quick") == wb.from_nothing("auto", "device=cpu") == "scratch"
    assert presets.preset("scratch").start_from is None
    assert wb.from_nothing("smoke") == "smoke"
    assert wb.from_nothing("quick", {"start_from": "mine"}) == "quick"
