import json
import math
import shutil
import string
import unicodedata
from pathlib import Path

import pytest
from conftest import png, write_lmdb
from hypothesis import given
from hypothesis import strategies as st
from tiny import CPU, lively_model, pixels

from strcr import Recognizer, Run
from strcr.cli import main
from strcr.data import crops
from strcr.data.lmdb_set import LmdbSet
from strcr.evaluation.protocols import normalise, resolve_protocol, similarity
from strcr.evaluation.scoring import Outcome, Results, evaluate
from strcr.evaluation.statistics import bounded_mean, paired_difference, proportion

PROTOCOLS = ["36", "62", "94", "letters", "exact"]


def edit_distance(first, second):
    row = list(range(len(second) + 1))
    for i, one in enumerate(first, 1):
        above, row = row, [i]
        for j, other in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (one != other)))
    return row[-1]


@pytest.mark.parametrize(
    ("label", "text", "right_under"),
    [
        ("Hello", "Hello", PROTOCOLS),
        ("Hello", "hELLO", ["36", "letters"]),
        ("it's", "its", ["36", "62", "letters"]),
        ("NEW YORK", "NEWYORK", ["36", "62", "94", "letters"]),
        ("Café", "Cafe", ["36", "62", "94"]),
        ("Café", "Cafe\N{COMBINING ACUTE ACCENT}", PROTOCOLS),
        ("10", "1O", []),
        ("word", "", []),
        ("привет", "привет", PROTOCOLS),
        ("привет", "пока", []),
        ("東京", "大阪", []),
        ("東京", "", []),
        ("&", "?", []),
        ("Łódź", "Lodz", ["36", "62", "94"]),
        ("Søren", "Soren", ["36", "62", "94"]),
        ("Đông", "dong", ["36"]),
        ("Đông", "ong", []),
        ("Straße", "Strasse", ["36", "62", "94"]),
        ("Straße", "Strae", []),
        ("bạn", "bán", ["36", "62", "94"]),
        ("Bạn!", "bạn", ["36", "letters"]),
        ("Oʻzbek", "O'zbek", ["36", "62"]),
        ("京A12345", "A12345", []),
        ("京A12345", "沪A12345", []),
        ("京A12345", "京A12345", PROTOCOLS),
        ("A١٢", "A", []),
        ("shop", "shop口", []),
        ("shop", "shop。", ["36", "62", "94", "letters"]),
        ("ΟΔΟΣ", "οδος", ["letters"]),
        ("कि", "का", []),
    ],
)
def test_protocols_decide_what_counts_as_right(label, text, right_under):
    assert [protocol for protocol in PROTOCOLS if similarity(label, text, protocol) == 1] == right_under


@pytest.mark.parametrize("protocol", ["36", "62", "94"])
def test_a_protocol_keeps_as_many_characters_as_its_name_says(protocol):
    assert len(set(normalise(string.printable, protocol))) == int(protocol)


def test_latin_letters_without_a_decomposition_are_spelled_in_ascii():
    assert normalise("ÆæŒœÞþÐðıĦħŦŋƏƒɓǾẞ", "62") == "AEaeOEoeTHthDdiHhTnEfbOSS"


def test_no_protocol_overlooks_a_missing_letter():
    letters = [c for c in map(chr, range(0x3000)) if unicodedata.category(c) in ("Lu", "Ll", "Lo")]
    overlooked = [c for c in letters for name in PROTOCOLS if similarity(f"x{c}", "x", name) == 1]
    assert overlooked == []


@pytest.mark.parametrize(
    ("extra", "protocol"),
    [
        ("1!€²", "36"),
        ("äöüß", "letters"),
        ("ạá", "letters"),
        ("\N{COMBINING DOT BELOW}", "letters"),
        ("ж", "exact"),
        ("é京", "exact"),
        ("١٢", "exact"),
    ],
)
def test_auto_keeps_the_letters_of_the_charset(extra, protocol):
    assert resolve_protocol("auto", string.ascii_letters + extra, [["für", "京"]]) == protocol
    assert resolve_protocol("94", extra, []) == "94"


@pytest.mark.parametrize("charset", [None, string.ascii_letters + "äéạαβ京の"])
@pytest.mark.parametrize(
    ("labels_by_set", "protocol"),
    [
        ([["Café", "京", *["shop"] * 200]], "36"),
        ([["für", *["Haus"] * 9]], "letters"),
        ([["shop"] * 5000, ["bạn", "ban"]], "letters"),
        ([["京A12345", "A12345"]], "exact"),
    ],
)
def test_labels_decide_where_the_charset_says_nothing(charset, labels_by_set, protocol):
    assert resolve_protocol("auto", charset, labels_by_set) == protocol


def test_a_japanese_charset_is_one_languages():
    assert resolve_protocol("auto", "abcａｂ京のカー々", [["shop"]]) == "exact"


@given(st.text("abc1", min_size=1, max_size=8), st.text("abc1", max_size=8), st.sampled_from(PROTOCOLS))
def test_similarity_is_one_minus_edit_distance_over_the_longer_length(label, text, protocol):
    expected = 1 - edit_distance(label, text) / max(len(label), len(text))
    assert similarity(label, text, protocol) == pytest.approx(expected)


@given(st.text(max_size=8), st.text(max_size=8), st.sampled_from(PROTOCOLS))
def test_any_text_can_be_scored_and_matches_itself(label, text, protocol):
    assert 0 <= similarity(label, text, protocol) <= similarity(label, label, protocol) == 1


@pytest.mark.parametrize(
    ("hits", "count", "low", "high"), [(50, 100, 0.4038, 0.5962), (0, 20, 0, 0.1611), (20, 20, 0.8389, 1)]
)
def test_accuracy_has_wilsons_interval(hits, count, low, high):
    assert proportion(hits, count) == pytest.approx((hits / count, low, high), abs=1e-4)


@given(st.integers(0, 10_000), st.integers(1, 10_000))
def test_wilson_bounds_lie_196_standard_errors_from_the_share(hits, misses):
    value, low, high = proportion(hits, hits + misses)
    assert 0 <= low <= value <= high <= 1
    for bound in (low, high):
        error = math.sqrt(bound * (1 - bound) / (hits + misses))
        assert abs(value - bound) == pytest.approx(1.959964 * error, abs=1e-6)


def test_mean_has_a_normal_interval_within_its_bounds():
    margin = 1.959964 * math.sqrt(100 * 0.25**2 / 99) / 10
    assert bounded_mean([0.25, 0.75] * 50) == pytest.approx((0.5, 0.5 - margin, 0.5 + margin))
    assert bounded_mean([0.3]) == pytest.approx((0.3, 0, 1))


def test_paired_difference_has_agresti_and_mins_interval():
    first, second = zip(*[(1, 1)] * 50, *[(1, 0)] * 20, *[(0, 1)] * 5, *[(0, 0)] * 25, strict=True)
    wins, losses, count = 20.5, 5.5, 102
    centre, margin = (
        (wins - losses) / count,
        1.959964 * math.sqrt(wins + losses - (wins - losses) ** 2 / count) / count,
    )
    assert paired_difference(first, second) == pytest.approx((0.15, centre - margin, centre + margin))
    agreed = paired_difference(first, first)
    assert agreed.low < agreed.value == 0 < agreed.high


def test_average_is_pooled_over_crops_not_over_sets():
    scores = [("small", 1), ("large", 1), ("large", 0.5), ("large", 0.5), ("large", 0)]
    results = Results("36", [Outcome(name, 0, "", "", 1, score, None) for name, score in scores])
    assert [(score.name, score.n, score.accuracy.value) for score in results.sets] == [
        ("small", 1, 100),
        ("large", 4, 25),
    ]
    pooled = results.as_json()["pooled"]
    assert (pooled["n"], pooled["accuracy"], pooled["one_minus_ned"]) == pytest.approx((5, 40, 60))


def test_corrupt_missing_and_over_long_crops_stay_in_the_denominator(tmp_path, monkeypatch):
    monkeypatch.setattr(crops, "CHUNK", 4)
    recognizer = Recognizer(lively_model(), CPU)
    texts = recognizer.model.charset.decode(recognizer.inspect(pixels(12)).tokens.tolist())
    image, text = next(
        (png(image), text) for image, text in zip(pixels(12), texts, strict=True) if text.strip()
    )
    images = [image, b"not an image", image, image, None, image[:80], image]
    folder = write_lmdb(tmp_path / "set", images, [text, text, "x" * 40, "東京", "", text, text.upper()])
    results = evaluate(recognizer, {"set": LmdbSet(folder)}, "36")
    assert [outcome.correct for outcome in results.outcomes] == [True, *[False] * 5, True]
    assert [outcome.crop for outcome in results.outcomes] == list(range(7))
    assert (results.pooled.n, results.pooled.unreadable) == (7, 3)
    assert results.pooled.accuracy.value == pytest.approx(200 / 7)
    assert "3 unreadable" in str(results)


def results_of(*readings):
    outcomes = [
        Outcome("set", crop, label, text, 1, similarity(label, text, "36"), *problem or [None])
        for crop, (label, text, *problem) in enumerate(readings)
    ]
    return Results("36", outcomes)


def test_exact_match_and_character_error_rate_see_what_the_protocol_ignores():
    results = results_of(
        ("SOAP 50.90", "SOAP-50.90"), ("Cafe\N{COMBINING ACUTE ACCENT}", "Café"), ("ab", "AB")
    )
    for score in (results.as_json()["pooled"], results.as_json()["sets"]["set"]):
        figures = score["accuracy"], score["exact_match"], score["character_error_rate"]
        assert figures == pytest.approx((100, 100 / 3, 100 * 3 / 16))
    header, _, pooled, _ = str(results).splitlines()
    assert "exact match %   CER %" in header
    assert pooled.split()[4:6] == ["33.3", "18.8"]


@given(st.lists(st.tuples(st.text("aA -", min_size=1, max_size=5), st.text("aA -", max_size=9)), min_size=1))
def test_character_error_rate_is_total_edits_over_total_label_length(readings):
    pooled = results_of(*readings).pooled
    edits = [edit_distance(*reading) for reading in readings]
    length = sum(len(label) for label, _ in readings)
    assert pooled.character_error_rate == pytest.approx(100 * sum(edits) / length)
    assert pooled.exact_match.value == pytest.approx(100 * edits.count(0) / len(edits))
    assert pooled.exact_match.value <= pooled.accuracy.value


def test_a_reading_with_a_problem_is_wrong_in_every_score():
    pooled = results_of(("word", "word", "never ends"), ("", "", "corrupt image")).pooled
    assert pooled.accuracy.value == pooled.exact_match.value == pooled.one_minus_ned.value == 0
    assert pooled.character_error_rate == 100


@pytest.mark.parametrize("stored", ["format1", "format2"])
def test_stored_runs_get_the_new_scores_and_todays_rule(stored, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored" / stored / "finished", tmp_path / "run")
    lines = [json.loads(line) for line in (folder / "readings.jsonl").read_text().splitlines()]
    edits = sum(edit_distance(line["label"], line["text"]) for line in lines)
    length = sum(len(line["label"]) for line in lines)
    assert Run(folder).results.pooled.character_error_rate == pytest.approx(100 * edits / length)
    lines[0] |= {"label": "Đông", "text": "ong", "similarity": 1.0}
    (folder / "readings.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert Run(folder).results.outcomes[0].similarity == 0.75


@pytest.mark.parametrize("order", [["part", "whole"], ["whole", "part"]])
def test_a_crop_of_two_sets_is_pooled_once_from_the_larger(order, tmp_path):
    first, second, third, other = map(png, pixels(4))
    write_lmdb(tmp_path / "whole", [first, first, second, third, b"corrupt"], ["a", "a", "Of", "c", "d"])
    write_lmdb(tmp_path / "part", [second, first, other, b"broken"], ["OF", "A", "a", "e"])
    results = evaluate(Recognizer(lively_model(), CPU), {name: LmdbSet(tmp_path / name) for name in order})
    assert {score.name: score.n for score in results.sets} == {"whole": 5, "part": 4}
    assert [(each.set, each.label) for each in results.outcomes if each.repeated] == [
        ("part", "OF"),
        ("part", "A"),
    ]
    assert (results.pooled.n, results.as_json()["repeated"]) == (7, 2)
    assert "leaves out 2 that another set has too" in str(results)


def test_interrupted_readings_are_absent_and_do_not_block_the_rerun(tmp_path, monkeypatch):
    def interrupted(_results, file):
        file.write(b"{}\n")
        raise KeyboardInterrupt

    folder, readings = write_lmdb(tmp_path / "set", list(map(png, pixels(2))), ["a", "b"]), tmp_path / "out"
    command = ["eval", str(folder), "--readings", str(readings)]
    with monkeypatch.context() as patch:
        patch.setattr(Results, "write_readings", interrupted)
        assert main(command) == 130
    assert not readings.exists()
    assert main(command) == 0
    assert len(readings.read_text().splitlines()) == 2
