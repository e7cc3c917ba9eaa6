import io

import numpy as np
import pytest
from conftest import HOSTILE, words, write_data_folder, write_lmdb
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text

import strcr
from strcr import workbench as wb
from strcr.data.crops import Crops
from strcr.data.folder import Data
from strcr.evaluation.protocols import similarity
from strcr.evaluation.scoring import Outcome, Results
from strcr.training.run import Run
from strcr.workbench import views
from strcr.workbench.style import WRONG, use_style
from strcr.workbench.tables import to_csv, to_latex
from strcr.workbench.views.domain_gap import fit_probe
from strcr.workbench.views.gallery import gallery
from strcr.workbench.views.inspection import Inspection
from strcr.workbench.views.lettering import _code_points, _installed
from strcr.workbench.views.samples import sample
from strcr.workbench.views.tiles import Section, Tile, framed, marked, plain

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")  # missing glyphs too

BLANK = np.zeros((32, 100, 3), np.uint8)


def drawn_text(figure):
    use_style()
    figure.savefig(io.BytesIO(), format="pdf", bbox_inches="tight", dpi=30)
    return [text.get_text() for text in figure.findobj(Text)]


def twins(config):
    return {"supervised": strcr.train(config.supervised_twin()), "consistency": strcr.train(config)}


def scripted(folder, readings, protocol="36", data="same"):
    """A run that read each label as the text paired with it."""
    outcomes = [
        Outcome("set", crop, label, text, 0.5 + crop / 100, similarity(label, text, protocol), None)
        for crop, (label, text) in enumerate(readings)
    ]
    folder.mkdir()
    (folder / "model.safetensors").touch()
    run = Run(folder)
    run.__dict__["config"] = strcr.preset("smoke")
    run.save_results(Results(protocol, outcomes), {"set": data})
    return run


@pytest.mark.parametrize(
    ("label", "text", "protocol", "expected"),
    [
        ("house", "HOUSE", "36", "HOUSE"),
        ("house", "House", "62", "[H]ouse"),
        ("house", "horse", "36", "ho[r]se"),
        ("house", "ouse", "36", "[_]ouse"),
        ("house", "houses", "36", "house[s]"),
        ("its", "i't-z", "36", "i't-[z]"),
        ("strasse", "Straße", "36", "Straße"),
        ("cafes", "cafe\N{COMBINING ACUTE ACCENT}", "36", "café[_]"),
        ("Łódź", "odz", "36", "[_]odz"),
        ("京A1", "A1", "36", "[_]A1"),
        ("Bạn", "bán", "letters", "b[á]n"),
        ("ab", "", "36", "[_][_]"),
        ("北京", "北x", "36", "北[x]"),
    ],
)
def test_wrong_characters_follow_the_alignment(label, text, protocol, expected):
    line = marked(label, text, protocol)
    assert "".join(f"[{span.text}]" if span.colour == WRONG else span.text for span in line) == expected


@given(
    st.text("aAé1 -ß北", max_size=5),
    st.text("aAé1 -ß北", max_size=5),
    st.sampled_from(["36", "94", "letters", "exact"]),
)
def test_something_is_red_exactly_when_the_reading_is_wrong(label, text, protocol):
    has_red = any(span.colour == WRONG for span in marked(label, text, protocol))
    assert has_red == (similarity(label, text, protocol) < 1)


def test_a_gallery_draws_any_text_literally():
    labels = [HOSTILE, "$\\frac{$", "北京", "Привет", "مرحبا", "a\nb\0\U0010fffd", "x" * 5000]
    texts = drawn_text(gallery([Section("", [Tile(BLANK, [plain(label)]) for label in labels])]))
    assert {HOSTILE, "$\\frac{$", "Привет", "a□b□□"} <= set(texts)


def test_a_sample_reads_only_what_it_needs_and_leaves_out_broken_crops():
    class Huge:
        def __len__(self):
            return 10**10

        def read(self, indices, size):
            assert len(indices) == 5
            return Crops(
                np.stack([BLANK] * 5), np.ones(5, np.float32), list(map(str, indices)), {1: "corrupt"}
            )

    assert len(sample(Huge(), 5, seed=0)) == 4
    assert sample(Huge(), 5, seed=0).labels == sample(Huge(), 5, seed=0).labels != sample(Huge(), 5, 1).labels


def test_a_bad_image_parameter_is_named(tmp_path):
    (tmp_path / "text.png").write_text("not an image")
    for name in ("text.png", "absent.png"):
        with pytest.raises(strcr.StrcrError, match=f"parameter image.*{name}"):
            views.open_image(tmp_path / name)
    assert views.open_image(None) is None


def test_every_operation_of_table_1_is_drawn_on_a_crop_of_ones_own(tmp_path):
    (tmp_path / "word.png").write_bytes(words(1, 1)[0][0])
    crops, table = views.open_image(tmp_path / "word.png"), views.operation_table()
    assert table.groupby("policy").size().to_dict() == {"WeakAug": 4, "StrongAug": 13}
    assert table.set_index("operation").loc["Rotate", "range"] == "±[10, 14]"
    texts = [
        text for policy in ("weak", "strong") for text in drawn_text(views.operation_ranges(policy, crops))
    ]
    assert {*table["operation"], "-14", "14", "230"} <= set(texts)
    assert "StrongAug" in drawn_text(views.policy_views(crops, 0))
    assert "one crop" in views.augmentation_findings(crops, 0)[0]


def test_the_probe_finds_a_gap_only_where_there_is_one():
    features = np.random.default_rng(0).normal(size=(2, 400, 300))  # wide enough to overfit
    assert fit_probe(features).right.mean() == pytest.approx(0.5, abs=0.08)
    features[1] += 0.5
    assert fit_probe(features).right.mean() > 0.95


def test_attention_tints_the_column_that_was_attended():
    weights = np.eye(26, dtype=np.float32)[[5, 20]]
    tiles = Inspection(BLANK, None, BLANK, "ab", 1.0, [1.0, 1.0], weights).characters()
    tinted = [np.ptp(tile.image[0], axis=1).argmax() for tile in tiles]
    assert tinted == pytest.approx([20, 80], abs=1)


def test_a_comparison_counts_what_changed(tmp_path):
    labels = ["cat", "cot", "dog", "bird", "Fish"]
    runs = {
        "old": scripted(tmp_path / "old", zip(labels, ["eat", "eot", "dog", "bid", "fish"], strict=True)),
        "new": scripted(tmp_path / "new", zip(labels, ["cat", "cot", "dag", "bid", "FISH"], strict=True)),
    }
    comparison = views.Comparison(runs, Data(strcr.preset("smoke")))
    table = comparison.table().tail(2)
    assert list(table)[3:6] == ["accuracy (%)", "exact match (%)", "CER (%)"]
    assert table.iloc[0, :6].tolist() == pytest.approx(["pooled", 5, "old", 40, 20, 100 * 4 / 17])
    assert table.iloc[1, :8].tolist() == pytest.approx(["pooled", 5, "new", 60, 40, 100 * 5 / 17, 2, 1])
    assert "23.5 & -- & -- & --" in to_latex(table, "")
    assert "pooled,5,old,40,20,23.5294,,,\n" in to_csv(table)
    assert comparison.difference.value == pytest.approx(20)
    assert "cannot be told apart" in comparison.findings()[0]
    assert views.confusions(comparison).to_numpy().tolist() == [["c", "e", 2, 0], ["o", "a", 0, 1]]
    assert views.mistake_table(comparison)["label"].tolist() == ["bird", "dog"]
    by_length = views.accuracy_by_length(comparison).axes[0].containers
    assert [list(line[0].get_ydata()) for line in by_length] == [
        pytest.approx([n * 100 / 3, 50]) for n in (1, 2)
    ]
    with pytest.raises(strcr.StrcrError, match="other test sets"):
        comparison.examples("fixed", 0)


@pytest.mark.parametrize(
    ("other", "reason"), [({"data": "other"}, "test sets"), ({"protocol": "94"}, "protocols")]
)
def test_runs_that_were_scored_differently_are_not_compared(tmp_path, other, reason):
    runs = {"a": scripted(tmp_path / "a", [("x", "x")]), "b": scripted(tmp_path / "b", [("x", "x")], **other)}
    with pytest.raises(strcr.StrcrError, match=reason):
        views.Comparison(runs, Data(strcr.preset("smoke")))


@pytest.mark.parametrize("case", ["simulated", "bare", "wide"])
def test_every_view_draws_for_a_model_that_reads_nothing(case, tmp_path):
    """The bare case has no validation set and no rectifier, and test crops that are corrupt or Chinese."""
    config = strcr.preset("smoke")
    if case == "wide":
        config = config.replace(data=write_data_folder(tmp_path / "data"), image_size="48x240")
        config = config.replace(charset=f"жё{config.charset}")
    if case == "bare":
        write_lmdb(tmp_path / "data" / "unlabeled", [*words(1, 20)[0], b"corrupt"])
        write_lmdb(tmp_path / "data" / "test" / "北京", [*words(2, 2)[0], b"corrupt"], ["北京", HOSTILE, "x"])
        config = config.replace(data=tmp_path / "data", cache_crops=0, threshold=0)
        config = config.replace(rectifier_width=0, rectifier_start="identity")
    runs, data = twins(config), Data(config)
    readers, crops = views.readers(runs, config), views.examples(data, 0, 2, config.image_size)
    gap, comparison = views.DomainGap(data, readers, 20, 0), views.Comparison(runs, data)
    kept = views.ConfidenceFilter(config, data, readers["consistency"], 20)
    figures = [
        gap.examples(2),
        gap.statistics_figure(),
        gap.features_figure(),
        kept.by_confidence(2),
        kept.noise(readers["supervised"], 2),
        kept.threshold_figure(),
        comparison.examples("fixed", 0),
        comparison.examples("wrong in both", 0, 3),
        views.accuracy_by_length(comparison),
        *(
            view(readers["consistency"], crops)
            for view in (views.rectification, views.attention, views.reading_steps)
        ),
    ]
    texts = [text for figure in figures for text in drawn_text(figure)]
    said = " ".join(
        [*texts, *gap.findings(), *kept.findings(), *gap.statistics_table(), *kept.threshold_table()]
    )
    if case == "bare":
        assert {HOSTILE, "corrupt image", "This model has no rectifier"} <= set(texts)
        assert "Without a validation set" in said
    elif case == "wide":
        shown = [image for figure in figures for axes in figure.axes for image in axes.images]
        assert {image.get_array().shape for image in shown} == {(48, 240, 3)}
        left, right, bottom, top = shown[0].get_extent()
        assert (right - left) / (bottom - top) == pytest.approx(5)
    else:
        assert "simulated unlabeled" in said
        assert "real " not in said.lower()


def test_the_run_list_ranks_comparable_runs_and_accounts_for_the_rest(tmp_path):
    config = strcr.preset("smoke", data=write_data_folder(tmp_path / "data"))
    pair = twins(config).values()
    strcr.train(config.replace(tag=f"{HOSTILE}北"))
    strcr.train(config.replace(protocol="94"))
    damaged = strcr.train(config.replace(threshold=0.1))
    (damaged.folder / "results.json").write_text("{")
    runs = views.RunList(*pair, Data(config), newest=10)
    assert set(runs.table()["run"]) == {"supervised", "paper", f"paper, tag={HOSTILE}北"}
    assert list(runs.table())[2:5] == ["accuracy (%)", "exact match (%)", "CER (%)"]
    assert any(HOSTILE in text for text in drawn_text(runs.figure()))
    assert "1 scored on other test sets" in runs.findings()[-1]
    assert f"1 unreadable ({damaged.folder.name})" in runs.findings()[-1]
    assert "3 older" in views.RunList(*pair, Data(config), newest=0).findings()[-1]


def test_a_run_that_pooled_crops_twice_is_not_compared_with_one_that_did_not(tmp_path):
    runs = {name: scripted(tmp_path / name, [("x", "x")] * 2) for name in ("earlier", "later")}
    kept, again = Run(tmp_path / "later").results.outcomes
    runs["later"].save_results(Results("36", [kept, again._replace(repeated=True)]), {"set": "same"})
    with pytest.raises(strcr.StrcrError, match="earlier pooled some crops twice"):
        views.Comparison(runs, Data(strcr.preset("smoke")))


def test_adaptation_scores_both_models_under_the_runs_protocol(data_folder):
    start = strcr.train(strcr.preset("smoke", data=data_folder).supervised_twin())
    settings = {"start_from": str(start.folder), "warm_steps": 0, "charset": start.config.charset + "ạá"}
    notebook = wb.Notebook("own", "smoke", data_folder, settings)
    adaptation = views.Adaptation(notebook, notebook.train(notebook.config, "adapted"))
    assert [side.results.protocol for side in adaptation.verdict.sides] == ["letters", "letters"]
    assert list(adaptation.table())[1:] == ["test accuracy", "95% interval", "exact match", "CER"]
    assert list(adaptation.table()["model"]) == ["the start model", "the result"]


def test_framed_crops_keep_their_shapes_in_tiles_of_one_size():
    shapes = [(48, 48), (200, 50), (20, 200), (48, 4800)]
    tiles = framed([Tile(np.zeros((*shape, 3), np.uint8)) for shape in shapes])
    assert len({tile.size for tile in tiles}) == 1
    for tile, (height, width) in zip(tiles, shapes, strict=True):
        ink = tile.image[..., 0] == 0
        assert ink.any(0).sum() / ink.any(1).sum() == pytest.approx(width / height, rel=0.05)


def test_searching_the_fonts_for_a_character_logs_nothing(caplog):
    for family in _installed():
        _code_points.__wrapped__(family)
    assert not caplog.records
