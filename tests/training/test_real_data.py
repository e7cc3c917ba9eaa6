"""On the public benchmarks. STRCR_REAL_DATA names a data folder with the 7,672 crops of Table 3."""

import os

import pytest

import strcr

DATA = os.environ.get("STRCR_REAL_DATA")
pytestmark = [pytest.mark.real_data, pytest.mark.skipif(not DATA, reason="STRCR_REAL_DATA is not set")]


def test_a_short_run_learns_to_read_real_crops_and_scores_every_one():
    config = strcr.preset(
        "quick",
        data=DATA,
        rendered_words=16_000,
        warm_steps=320,
        warm_batch=48,
        steps=20,
        projection=False,
        validations=1,
    )
    run = strcr.train(config)
    sizes = {
        "CUTE80": 288,
        "IC13_1015": 1015,
        "IC15_2077": 2077,
        "IIIT5k_3000": 3000,
        "SVT": 647,
        "SVTP": 645,
    }
    assert {score.name: score.n for score in run.results.sets} == sizes
    assert (run.results.pooled.n, run.results.pooled.unreadable) == (7672, 0)
    assert run.summary["validation_accuracy"] > 20
    assert max(line["confident_ratio"] for line in run.metrics) > 0
