"""Two gloo processes train one run."""

import os
import signal
import socket
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch
from graph_emulator import EmulatedGraph, emulated_graphs, fixed_steps
from test_resume import PATIENCE, PROCESSES, exit_code, start  # noqa: F401 - a fixture
from tiny import CPU, TINY, lively_model, logged, pixels, same, weights, write_data
from torch.testing import assert_close

from strcr import Run, StrcrError, train
from strcr.data.batches import Batch
from strcr.data.folder import Data
from strcr.training import workers
from strcr.training.feed import batch_sizes, feed, open_pools
from strcr.training.learner import Learner
from strcr.training.ranks import Ranks


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    data = write_data(tmp_path_factory.mktemp("data"))
    return TINY.replace(
        data=data, warm_steps=3, steps=6, validations=2, checkpoint_seconds=0, labeled_batch=5
    )


def as_rank(rank, port, home, results, work, arguments):
    where = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "RANK": rank, "LOCAL_RANK": rank}
    os.environ.update(
        {name: str(value) for name, value in where.items()}, WORLD_SIZE="2", STRCR_HOME=str(home)
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        outcome = work(*arguments)
    except (StrcrError, KeyboardInterrupt) as error:
        outcome = repr(error)
    torch.save(outcome, results / f"{rank}.pt")


@pytest.fixture
def on_two_ranks(start, tmp_path_factory, home):  # noqa: F811
    """What each rank returned or raised; None for one that died."""

    def run(work, *arguments, homes=(home, home)):
        results = tmp_path_factory.mktemp("ranks")
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        pair = [start(as_rank, rank, port, homes[rank], results, work, arguments) for rank in (0, 1)]
        assert None not in list(map(exit_code, pair))
        paths = [results / f"{rank}.pt" for rank in (0, 1)]
        return [torch.load(path, weights_only=False) if path.exists() else None for path in paths]

    return run


def batch(rows):
    tokens = lively_model().charset.encode(["ab", "cc", "ba", "a "] * 3)
    return Batch(pixels(12)[rows], np.full(12, 3, np.float32)[rows], tokens[rows], Counter())


def three_steps(config, shards, frozen_statistics):
    ranks = Ranks.launched()
    learner = Learner(config, ranks.connect("cpu", "fp32"), lively_model(), ranks)
    learner.online.train(not frozen_statistics)
    own = batch(shards[ranks.rank])
    terms = [learner.step(step, own, own if config.consistency else None) for step in range(3)]
    return terms, learner.state_dict()


def test_two_halves_of_a_batch_train_as_the_whole(on_two_ranks):
    config = TINY.replace(consistency=False, labeled_augment="none", optimizer="adadelta", learning_rate=1)
    (_, shared), _ = on_two_ranks(three_steps, config, [slice(0, 6), slice(6, 12)], True)
    _, alone = three_steps(config, [slice(12)], True)
    assert not same(alone["online"], lively_model().state_dict())
    assert_close(shared["online"], alone["online"], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("joint_batch", [False, True])
def test_models_stay_equal_though_one_rank_keeps_no_crop(on_two_ranks, joint_batch):
    with torch.no_grad():
        confidence = lively_model()(torch.tensor(pixels(12)).permute(0, 3, 1, 2)).confidence
    order = confidence.argsort().numpy()
    config = TINY.replace(
        threshold=confidence.quantile(0.55).item(), target_augment="none", joint_batch=joint_batch
    )
    (unsure, first), (sure, second) = on_two_ranks(three_steps, config, [order[:6], order[6:]], False)
    assert unsure[0]["confident_ratio"] == 0 < sure[0]["confident_ratio"]
    assert same(first["online"], second["online"]) and same(first["target"], second["target"])
    assert not same(first["target"], lively_model().state_dict())


def test_shards_make_up_the_global_batch(config):
    pools = open_pools(config, Data(config))
    whole, *shards = (
        next(feed(config, pools, 2, CPU, ranks)) for ranks in (Ranks(), Ranks(0, 2), Ranks(1, 2))
    )
    for role, batch in whole.items():
        assert all(np.array_equal(batch.images[rank::2], shards[rank][role].images) for rank in (0, 1))
    with pytest.raises(StrcrError, match=r"5 processes\. Raise unlabeled_batch"):
        batch_sizes(config, pools, Ranks(0, 5))


def train_and_signal(config, out, at=None):
    """`at` is (rank, step, signal)."""
    step = Learner.step

    def watched(learner, number, *batches):
        if (
            at
            and (learner.ranks.rank, number) == at[:2]
            and learner.config.consistency
            and learner.ranks.count > 1
        ):
            os.kill(os.getpid(), at[2])
        return step(learner, number, *batches)

    Learner.step = watched
    return train(config, out).folder


@pytest.mark.parametrize(
    ("at", "outcomes"),
    [
        ((1, 3, signal.SIGKILL), ["Lost contact", None]),
        ((0, 3, signal.SIGKILL), [None, "Lost contact"]),
        ((1, 2, signal.SIGINT), ["Stopped."] * 2),
    ],
    ids=["follower killed", "leader killed", "follower interrupted"],
)
def test_run_resumes_exactly_after_losing_a_rank(config, on_two_ranks, tmp_path, at, outcomes):
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    for outcome, expected in zip(on_two_ranks(train_and_signal, config, broken, at), outcomes, strict=True):
        assert expected in outcome if expected else outcome is None
    assert len(Run(broken).metrics) == 3 and not Run(broken).finished
    for out in (broken, whole):
        assert on_two_ranks(train_and_signal, config, out) == [out, out]
    assert same(weights(Run(broken)), weights(Run(whole))) and logged(Run(broken)) == logged(Run(whole))


def test_only_the_leader_writes_runs(config, on_two_ranks, tmp_path):
    homes = [tmp_path / "here", tmp_path / "there"]
    run = Run(on_two_ranks(train_and_signal, config, None, homes=homes)[0])
    assert run.results.pooled.n == 5 and run.manifest["hardware"].startswith("2 × ")
    assert [line["step"] for line in run.metrics] == [1, 2, 3, 4, 5, 6]
    assert [path.name for path in (homes[1] / "runs").iterdir()] == ["cache"]


def train_with_own_seed(config):
    return train(config.replace(seed=Ranks.launched().rank))


def test_ranks_that_disagree_are_refused(config, on_two_ranks):
    assert all("differ in their settings" in outcome for outcome in on_two_ranks(train_with_own_seed, config))


def test_torchrun_runs_the_command(config, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command = ["-m", "strcr", "train", "--preset", "smoke", "--data", config.data, "--out", tmp_path / "run"]
    done = subprocess.run(
        [*torchrun, *command, "--set", "device=cpu"], capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0 and done.stdout.count("pooled") == 1, done.stderr


def test_processes_setting_starts_the_ranks_and_passes_on_progress(config):
    seen = []
    run = train(config.replace(processes=2), on_log=seen.append)
    assert run.manifest["hardware"].startswith("2 × ") and run.results.pooled.n == 5
    assert len(seen) == 3 + 6 and seen[-1] == run


def test_more_processes_than_gpus_are_refused_at_once(config, monkeypatch):
    monkeypatch.setattr(workers, "gpus", lambda: ["cuda:0"])
    with pytest.raises(StrcrError, match="processes=2 needs as many GPUs"):
        train(config.replace(processes=2, device="auto"))


def test_runs_train_side_by_side_and_a_workers_error_arrives(config, home):
    twins = [("supervised", config.supervised_twin()), ("consistency", config)]
    workers.train_side_by_side(twins, ["cpu", "cpu"])
    assert len(list(home.glob("runs/*/model.safetensors"))) == 3  # with one warm start
    with pytest.raises(StrcrError, match="No device 'cuda:99'"):
        workers.train_side_by_side(twins[:1], ["cuda:99"])


def test_a_network_without_batch_norm_has_no_statistics_to_exchange():
    Ranks(0, 2).average([])


def replayed_and_eager_steps():
    ranks = Ranks.launched()
    ranks.connect("cpu", "fp32")
    with emulated_graphs():
        outcomes = [fixed_steps(TINY.replace(launch=how), ranks) for how in ("graphs", "eager")]
    return *outcomes, EmulatedGraph.replays


def test_two_ranks_replay_their_steps_as_they_would_run_them(on_two_ranks):
    first, second = on_two_ranks(replayed_and_eager_steps)
    for replayed, eager, replays in (first, second):
        assert_close(replayed, eager, atol=0, rtol=0)
        assert replays == 6
    assert_close(first[0][1], second[0][1], atol=0, rtol=0)
