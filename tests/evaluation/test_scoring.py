import math
import string

import pytest
from conftest import png, write_lmdb
from hypothesis import given
from hypothesis import strategies as st
from tiny import CPU, lively_model, pixels

from strcr import Recognizer
from strcr.data import crops
from strcr.data.lmdb_set import LmdbSet
from strcr.evaluation.protocols import normalise, resolve_protocol, similarity
from strcr.evaluation.scoring import Outcome, Results, evaluate
from strcr.evaluation.statistics import bounded_mean, paired_difference, proportion

PROTOCOLS = ["36", "62", "94", "exact"]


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
        ("Hello", "hELLO", ["36"]),
        ("it's", "its", ["36", "62"]),
        ("NEW YORK", "NEWYORK", ["36", "62", "94"]),
        ("Café", "Cafe", ["36", "62", "94"]),
        ("Café", "Cafe\N{COMBINING ACUTE ACCENT}", PROTOCOLS),
        ("10", "1O", []),
        ("word", "", []),
        ("привет", "привет", PROTOCOLS),
        ("привет", "пока", []),
        ("東京", "大阪", []),
        ("東京", "", []),
        ("&", "?", []),
    ],
)
def test_protocols_decide_what_counts_as_right(label, text, right_under):
    assert [protocol for protocol in PROTOCOLS if similarity(label, text, protocol) == 1] == right_under


@pytest.mark.parametrize("protocol", ["36", "62", "94"])
def test_a_protocol_keeps_as_many_characters_as_its_name_says(protocol):
    assert len(set(normalise(string.printable, protocol))) == int(protocol)


def test_auto_protocol_is_36_for_latin_and_exact_for_other_scripts():
    assert resolve_protocol("auto", string.ascii_letters + "é1!") == "36"
    assert resolve_protocol("auto", "abcж") == resolve_protocol("auto", "東京") == "exact"
    assert resolve_protocol("94", "ж") == "94"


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
