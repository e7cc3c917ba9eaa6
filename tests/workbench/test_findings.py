"""Intervals, verdicts, findings and captions, on made-up runs."""

import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import MadeUp, run_cells

from strcr import workbench as wb
from strcr.errors import StrcrError
from strcr.evaluation.statistics import Estimate, margin_of_mean, student_quantile
from strcr.workbench.provenance import sections
from strcr.workbench.studies.claims import judge, verdict

TWINS = wb.SUPERVISED | {"consistency": {}}
HELPS = wb.Claim("it helps", "consistency", "supervised")
ends = st.builds(
    lambda near, off: near + off, st.sampled_from([-1, 0, 1]), st.integers(-9999, 9999).map(lambda n: n / 1e4)
)


@pytest.mark.parametrize(
    ("interval", "within", "expected"),
    [
        ((2, 1, 3), None, "supported"),
        ((-2, -3, -1), None, "contradicted"),
        ((1, -0.1, 2), None, "not resolved"),
        ((0.1, -0.5, 0.7), 1, "supported"),
        ((0.6, 0.1, 1.1), 1, "not resolved"),
        ((-2, -2.5, -1.5), 1, "contradicted"),
    ],
)
def test_a_verdict_needs_the_whole_interval(interval, within, expected):
    assert verdict(Estimate(*interval), within) == expected


@given(ends, ends, st.sampled_from([None, 1]))
def test_the_printed_interval_gives_the_same_verdict(one, other, within):
    exact = Estimate((one + other) / 2, *sorted([one, other]))
    printed = exact.interval_against(-1, 1) if within else exact.as_points
    low, high = map(float, re.findall(r"-?\d+\.\d+", printed)[-2:])
    assert verdict(Estimate(exact.value, low, high), within) == verdict(exact, within)


def test_an_interval_has_more_digits_only_where_they_decide():
    assert Estimate(0.66, 0.31, 1.02).interval_against(-1, 1) == "[0.31, 1.02]"
    assert Estimate(-0.36, -0.71, -0.004).as_difference == "-0.360 [-0.710, -0.004]"
    assert Estimate(0.66, 0.31, 1.02).as_difference == "+0.7 [0.3, 1.0]"


@pytest.mark.parametrize(("freedom", "tabled"), [(1, 12.706), (2, 4.303), (4, 2.776), (30, 2.042)])
def test_students_quantile_matches_the_tables(freedom, tabled):
    assert student_quantile(freedom) == pytest.approx(tabled, abs=1e-3)


def test_the_interval_over_three_seeds_covers_the_true_mean_95_times_in_100():
    studies = np.random.default_rng(0).normal(size=(1000, 3))
    covered = np.mean([abs(seeds.mean()) < margin_of_mean(seeds.tolist()) for seeds in studies])
    assert covered == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([1.3], "not resolved"),  # though the crops alone would resolve it
        ([4], "supported"),
        ([1.3, 1.4, 1.2], "supported"),
        ([0.5, 1, 4], "not resolved"),  # though every seed gains
    ],
)
def test_no_verdict_that_seed_noise_could_reverse(gains, expected):
    notebook = MadeUp(lambda config: 60 + config.consistency * gains[config.seed])
    study = wb.Study(notebook, TWINS, range(len(gains)))
    assert judge(study, HELPS).verdict == expected
    wb.show_results(study)
    low = float(notebook.saved("summary")["paired interval"][1].strip("[").split(",")[0])
    assert (low > 0) == (expected == "supported")


def test_claims_are_judged_on_the_users_values_and_the_rest_are_not_tested(monkeypatch):
    notebook = MadeUp(lambda config: 60 + config.consistency * 10 * config.threshold)
    run_cells("ablate_threshold", notebook, monkeypatch, thresholds=[0.2, 0.6])
    verdicts = dict(notebook.saved("claims")[["claim", "verdict"]].to_numpy())
    assert verdicts["threshold 0.6 beats threshold 0.2"] == "supported"
    assert verdicts["threshold 0.6 beats threshold 0.9"] == "not tested"
    assert list(verdicts.values()).count("supported") == 4
    assert notebook.paragraphs("finding")[0].startswith(
        "“threshold 0.6” reads 66.0% and “threshold 0.2” 62.0%"
    )
    papers = notebook.figures["threshold"][0].axes[-1]
    assert list(papers.lines[-1].get_ydata()) == [91.65, 93.2, 93.23, 93.2]
    settings = sections(notebook.config, notebook.data, notebook._runs)[
        "Settings that differ from the paper's"
    ]
    here = dict(settings[["setting", "here"]].to_numpy())
    assert (here["threshold"], here["steps"]) == ("by run: 0.2; 0.6", "4") and "start_share" not in here


@pytest.mark.parametrize(
    ("name", "parameters", "opening"),
    [
        ("train", {}, "Yes: “consistency” reads 70.0%"),
        ("ablate_temperature", {"temperatures": [0.3, 1]}, "No: “temperature 0.3” reads 69.0%"),
        ("ablate_temperature", {"temperatures": [0.3]}, "Not tested: “temperature 1” did not run"),
        (
            "ablate_unlabeled_size",
            {"shares": [0.1, 0.5]},
            "Not resolved at this scale: “unlabeled_share 0.5”",
        ),
        ("ablate_augmentation", {"augmentations": "none,weak"}, "“weak, supervised” reads 63.0% and “none,"),
        ("ablate_original_setting", {"methods": "supervised"}, "Not tested: “consistency” did not run"),
        ("ablate_components", {"components": "full,mse"}, "Supported at this scale: KL divergence beats sq"),
    ],
)
def test_a_finding_opens_with_the_answer_to_its_title(name, parameters, opening, monkeypatch):
    def accuracy(config):
        gain = 6 + 10 * config.temperature - 5 * (config.consistency_loss == "mse")
        return 60 + config.consistency * gain + 3 * (config.labeled_augment == "weak")

    run_cells(name, notebook := MadeUp(accuracy), monkeypatch, **parameters)
    assert notebook.paragraphs("finding")[0].startswith(opening)


def test_captions_name_the_reference_that_is_drawn(monkeypatch):
    run_cells("ablate_components", notebook := MadeUp(lambda _: 60), monkeypatch, components="supervised,mse")
    figure, caption = notebook.figures["differences"]
    assert figure.axes[1].get_title("left") == "Difference from “supervised”"
    assert "difference from “supervised”" in caption and "full" not in caption


def test_a_mistyped_arm_setting_or_measure_is_an_error():
    study = wb.Study(MadeUp(lambda _: 60), wb.SUPERVISED | wb.sweep("threshold", 0.3))
    assert judge(study, wb.Claim("", "threshold 0.5", "supervised")).verdict == "not tested"
    for arm in ("treshold 0.3", "threshold 0.30", "threshold 3", "temperature 1"):
        with pytest.raises(StrcrError, match=f"Unknown arm '{arm}'"):
            wb.conclude(study, [wb.Claim("", arm, "supervised")])
    for mistake, message in [
        (lambda: wb.Claim("", "a", "b", measure="acuracy"), "Did you mean 'accuracy'"),
        (lambda: wb.sweep_figure(study, "treshold"), "Did you mean 'threshold'"),
        (lambda: wb.sweep_figure(study, "temperature"), "No arm of this study sets temperature"),
        (lambda: wb.difference_figure(study, "full"), "Unknown arm 'full'"),
    ]:
        with pytest.raises(StrcrError, match=message):
            mistake()


def test_the_finding_says_when_nothing_beat_the_start():
    notebook = MadeUp(lambda _: 76, keeps_start=lambda _: True)
    study = wb.Study(notebook, TWINS)
    wb.conclude(study, [HELPS, wb.Claim("alike", "consistency", "supervised", within=5)], answer=[HELPS])
    wb.show_results(study)
    assert notebook.paragraphs("finding")[0].startswith("Nothing beat the start model")
    assert list(notebook.saved("claims")["verdict"]) == ["not tested"] * 2
    assert notebook.saved("summary")["paired interval"][1] == "both kept the start"

    notebook = MadeUp(lambda config: 76 + 4 * config.consistency, keeps_start=lambda c: not c.consistency)
    wb.conclude(wb.Study(notebook, TWINS), answer=[HELPS])
    answer, start, _ = notebook.paragraphs("finding")
    assert answer.startswith("Yes") and start.endswith("so it is kept, for “supervised”.")


def test_seeds_can_be_swept():
    notebook = MadeUp(lambda config: 60 + config.seed)
    study = wb.Study(notebook, wb.sweep("seed", [0, 1, 2]), seeds=[0])
    assert list(wb.sweep_figure(study, "seed").axes[0].lines[0].get_ydata()) == [60, 61, 62]
    with pytest.raises(StrcrError, match="set their own seeds"):
        wb.Study(notebook, wb.sweep("seed", [0, 1]), seeds=[0, 1])


@pytest.mark.parametrize(
    ("setting", "values", "label"),
    [
        ("learning_rate", np.logspace(-5, -1, 5), "learning rate (log scale)"),
        ("ema_decay", [0, 0.9, 0.99, 0.999], "ema decay (evenly spaced)"),
        ("threshold", np.linspace(0, 1, 21), "threshold"),
    ],
)
def test_no_two_labels_of_a_sweep_overprint(setting, values, label):
    study = wb.Study(MadeUp(lambda _: 60, {"signs": 10}), wb.sweep(setting, values))
    figure = wb.sweep_figure(study, setting)
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].get_xticklabels()]
    assert len(boxes) >= 4 and not any(map(type(boxes[0]).overlaps, boxes, boxes[1:]))
    assert figure.axes[0].get_xlabel() == label


def test_a_grid_is_a_heat_map_or_a_line_for_each_value():
    notebook = MadeUp(lambda config: 50 + 10 * config.threshold + 20 * config.temperature)
    study = wb.Study(notebook, wb.SUPERVISED | wb.grid(threshold=[0.6, 0.5], temperature=[0.4, 1]))
    cells = {
        tuple(map(math.floor, text.get_position())): (text.get_text(), text.get_weight())
        for text in wb.grid_figure(study, "threshold", "temperature").axes[0].texts
    }
    assert cells == {
        **{(0, 0): ("63.0", "normal"), (1, 0): ("75.0", "bold")},
        **{(0, 1): ("64.0", "normal"), (1, 1): ("76.0", "bold")},
    }
    lines = {
        line.get_label(): list(line.get_ydata()) for line in wb.sweep_figure(study, "threshold").axes[0].lines
    }
    assert (lines["temperature 0.4"], lines["temperature 1"]) == ([63, 64], [75, 76])
    assert "cannot be told apart from “threshold 0.5, temperature 1”." in wb.ranking(study)
    deeper = wb.Study(notebook, wb.grid(threshold=0.5, temperature=1, ema_decay=[0, 0.9]))
    with pytest.raises(StrcrError, match="one cell"):
        wb.grid_figure(deeper, "threshold", "temperature")


def test_randaugment_is_an_optional_arm(monkeypatch):
    notebook = MadeUp(lambda config: 60 + 5 * (config.labeled_augment == "strong"))
    study = run_cells("ablate_augmentation", notebook, monkeypatch, augmentations="strong,RandAugment")[
        "study"
    ]
    assert set(study.arms["randaugment, consistency"].config.own_code) == {
        "labeled_augment",
        "online_augment",
    }
    ticks = notebook.figures["labeled_augment"][0].axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["strong", "RandAugment"]
    assert list(notebook.saved("claims").iloc[-1][:2]) == ["StrongAug beats RandAugment", "supported"]


def test_arms_whose_simulated_test_words_differ_are_refused_before_training():
    notebook = MadeUp(lambda _: 60)
    with pytest.raises(StrcrError, match=r"different test sets\. Simulated words"):
        wb.Study(notebook, {"from nothing": {}, "from base": {"start_from": "base"}})
    assert not notebook.trained


def test_a_finding_owns_to_a_tie_and_to_arms_with_unequal_starts(data_folder):
    notebook = MadeUp(lambda config: 60 + 10 * config.consistency, data=data_folder)
    wb.conclude(wb.Study(notebook, wb.SUPERVISED | {"cold": {}, "warm": {"start_from": "base"}}))
    opening, start, _ = notebook.paragraphs("finding")
    assert "“cold” is the joint highest" in opening
    assert "“supervised”, “cold” trained from nothing" in start


def test_settings_that_no_run_used_are_not_listed(data_folder):
    notebook = MadeUp(lambda _: 60, data=data_folder, warm_steps=0)
    wb.Study(notebook, wb.SUPERVISED)
    notebook.provenance()
    listed = notebook.shown["provenance"][-1]
    assert "labeled_batch" in listed
    assert not any(name in listed for name in ("warm_batch", "unlabeled_batch", "simulated_words"))
