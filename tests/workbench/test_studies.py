import re
from pathlib import Path

import pandas as pd
import pytest
from conftest import words, write_lmdb
from hypothesis import given
from hypothesis import strategies as st

from strcr import workbench as wb
from strcr.errors import StrcrError
from strcr.evaluation.statistics import Estimate, proportion, unpaired_difference
from strcr.workbench import views
from strcr.workbench.studies.claims import judge, verdict


@pytest.mark.parametrize(
    ("interval", "by_seed", "within", "expected"),
    [
        ((2, 1, 3), [2], None, "supported"),
        ((-2, -3, -1), [-2], None, "contradicted"),
        ((1, -0.1, 2), [1], None, "not resolved"),
        ((2, 1, 3), [4.5, -0.5], None, "not resolved"),
        ((0.1, -0.5, 0.7), [0.1], 1, "supported"),
        ((0.6, 0.1, 1.1), [0.6], 1, "not resolved"),
        ((-2, -2.5, -1.5), [-2], 1, "contradicted"),
    ],
)
def test_a_verdict_needs_the_interval_and_every_seed(interval, by_seed, within, expected):
    assert verdict(Estimate(*interval), by_seed, within) == expected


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
    [row] = judge(study, [wb.Claim("typo", "threshold 0.6", "supervised")]).to_dict("records")
    assert (row["verdict"], row["comparison"]) == ("not resolved", "needs the arm 'threshold 0.6'")


def test_settings_that_make_two_arms_one_run_are_refused(home):
    with pytest.raises(StrcrError, match="'full' and 'bare' are the same run"):
        wb.Study(
            wb.Notebook("study", "smoke", settings="projection=false"),
            {"full": {}, "bare": {"projection": False}},
        )
    assert not home.exists()


def test_the_seventh_ablation_of_the_docs_runs(home):
    page = (Path(__file__).parents[2] / "docs" / "ablations.md").read_text(encoding="utf-8")
    [code] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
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
    assert list(benchmarks)[3:] == ["subset (10)", "pooled (30)", "pooled exact match", "pooled CER"]
    assert "exact match" in summary and list(summary["CER"]) == pytest.approx(errors, rel=1e-5)

    wb.show_benchmarks(study)
    pooled = pd.read_csv(notebook.folder / "benchmarks.csv").query("set == 'pooled'")
    assert list(pooled["n"]) == [30, 30]
    assert "exact match" in pooled and list(pooled["CER"]) == pytest.approx(errors, rel=1e-5)

    comparison = views.Comparison({name: arm.runs[0] for name, arm in study.arms.items()}, notebook.data)
    assert list(comparison.table()["crops"][::2]) == [6, 24, 10, 30]
    assert "leaves out 10" in comparison.findings()[-1]
