import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from strcr.evaluation.scoring import Outcome, Results
from strcr.evaluation.statistics import proportion
from strcr.evaluation.threshold import FEWEST_CROPS, lowest_threshold
from strcr.evaluation.verdict import Side, Verdict


def outcomes(readings):
    return [
        Outcome("set", crop, "a", "a" if right else "b", confidence, float(right), None)
        for crop, (right, confidence) in enumerate(readings)
    ]


def side(name, rights, confidence=0.9):
    return Side(name, Results("36", outcomes((right, confidence) for right in rights)))


@given(
    st.lists(st.tuples(st.booleans(), st.floats(0, 1), st.sampled_from([1, 1, 150])), min_size=1, max_size=8)
)
def test_threshold_keeps_the_most_crops_that_any_does_at_99_percent(groups):
    readings = [(right, confidence) for right, confidence, n in groups for _ in range(n if right else 1)]

    def kept(threshold):
        return [right for right, confidence in readings if confidence >= threshold]

    options = [kept(confidence) for _, confidence, _ in groups]
    most = max((len(rights) for rights in options if 100 * sum(rights) >= 99 * len(rights)), default=0)
    found = lowest_threshold(outcomes(readings))
    assert (found.kept if found else 0) == (len(kept(found.confidence)) if found else 0) == most


def test_threshold_is_short_and_keeps_no_reading_with_a_problem():
    right, wrong, unfinished = outcomes([(True, 0.98765), (False, 0.9812), (True, 1.0)])
    found = lowest_threshold([right, wrong, unfinished._replace(problem="unfinished")])
    assert found[:3] == (0.987, 1, pytest.approx(100 / 3))


def test_too_few_crops_are_said_not_to_show_99_percent():
    assert (
        proportion(FEWEST_CROPS - 1, FEWEST_CROPS - 1).low
        < 0.99
        <= proportion(FEWEST_CROPS, FEWEST_CROPS).low
    )
    for count in (FEWEST_CROPS - 1, FEWEST_CROPS):
        last = Verdict([side("A", [True] * count), side("B", [True] * count)]).findings()[-1]
        assert "chosen on these same crops" in last
        assert ("cannot show 99%" in last) == (count < FEWEST_CROPS)


def test_verdict_counts_changes_and_splits_the_gain():
    sides = [side("A", [0] * 30 + [1] * 10, math.nan), side("hinted", [1] * 10 + [0] * 20 + [1] * 10)]
    verdict = Verdict([*sides, side("B", [1] * 38 + [0] * 2)])
    figures = json.loads(json.dumps(verdict.as_json(), allow_nan=False))
    assert [figures["pooled"][name] for name in ("gain", "fixed", "broken")] == [pytest.approx(70), 30, 2]
    assert [example["crop"] for example in figures["examples"]["broken"]] == [38, 39]
    for part in (
        "B is more accurate than A: 95.0% against 25.0%",
        "From A to hinted: +25.0",
        "From hinted to B: +45.0",
        "no confidences of A",
        "No confidence threshold gives B",
        "set#40 'a': 'a' -> 'b'",
    ):
        assert part in str(verdict)
