import multiprocessing
import os
import signal
import sys

import pytest
import torch
from tiny import TINY, logged, same, weights, write_data

from strcr import Run, StrcrError, train
from strcr.training import learner, loop

# Children are forked from a server that has done the slow imports once.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["hypothesis", "pytest", "strcr.training.train", "torch._dynamo"])
PATIENCE = 300  # seconds; only a hang takes this long


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    data = write_data(tmp_path_factory.mktemp("data"))
    return TINY.replace(
        data=data, warm_steps=14, steps=6, validations=3, checkpoint_seconds=0, optimizer="muon"
    )


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def unbroken(config, shared_home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRCR_HOME", str(shared_home))
        run = train(config)
    assert all(line["consistency"] > 0 for line in run.metrics), "the target model must matter"
    return run


@pytest.fixture
def warmed(unbroken, shared_home, monkeypatch):
    """A workspace whose warm start is finished."""
    monkeypatch.setenv("STRCR_HOME", str(shared_home))
    return shared_home


@pytest.fixture
def start():
    started = []

    def start_process(function, *arguments):
        started.append(PROCESSES.Process(target=function, args=arguments))
        started[-1].start()
        return started[-1]

    yield start_process
    for process in started:
        process.kill()
        process.join()


def exit_code(process):
    process.join(PATIENCE)
    return process.exitcode


def assert_same_run(run, unbroken):
    assert same(weights(run), weights(unbroken))
    assert logged(run) == logged(unbroken)
    assert run.results == unbroken.results
    assert run.summary | {"seconds": 0} == unbroken.summary | {"seconds": 0}
    assert not (run.folder / "checkpoint.pt").exists()


def train_until(config, home, out, moment, number):
    """Send this process a signal at a moment: (an event, which occurrence of it)."""
    os.environ["STRCR_HOME"] = str(home)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    events, save, save_model = [], torch.save, loop.save_model

    def happen(event):
        events.append(event)
        if (event, events.count(event)) == moment:
            os.kill(os.getpid(), number)

    def save_with_a_gap(content, file):
        file.write(b"half a checkpoint")
        file.flush()
        happen("checkpoint")
        file.seek(0)
        save(content, file)

    def save_model_between_events(*arguments):
        happen("before model")
        save_model(*arguments)
        happen("after model")

    torch.save, loop.save_model = save_with_a_gap, save_model_between_events
    try:
        train(config, out, lambda _: happen("log"))
    except KeyboardInterrupt:
        sys.exit(130)


def resume(config, out):
    """The run, and the steps that were left to take."""
    steps = []
    return train(config, out, lambda run: steps.append(run.metrics[-1]["step"])), steps


@pytest.mark.parametrize(
    ("moment", "left"),
    [
        (("log", 1), [1, 2, 3, 4, 5, 6]),
        (("log", 4), [4, 5, 6]),
        (("checkpoint", 3), [3, 4, 5, 6]),
        (("before model", 1), []),
        (("after model", 1), []),
    ],
    ids=str,
)
def test_run_killed_at_any_moment_ends_as_an_unbroken_one(
    config, unbroken, warmed, tmp_path, start, moment, left
):
    out = tmp_path / "run"
    assert exit_code(start(train_until, config, warmed, out, moment, signal.SIGKILL)) == -signal.SIGKILL
    run, steps = resume(config, out)
    assert steps == left
    assert_same_run(run, unbroken)


def test_run_killed_in_its_warm_start_ends_as_an_unbroken_one(config, unbroken, home, start):
    assert exit_code(start(train_until, config, home, None, ("log", 12), signal.SIGKILL)) == -signal.SIGKILL
    run, steps = resume(config, None)
    assert steps == [12, 13, 14, 1, 2, 3, 4, 5, 6]
    assert_same_run(run, unbroken)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)])
def test_interrupt_saves_the_step_in_hand_and_resumes(
    config, unbroken, warmed, tmp_path, start, number, code
):
    config, out = config.replace(checkpoint_seconds=3600), tmp_path / "run"
    assert exit_code(start(train_until, config, warmed, out, ("log", 3), number)) == code
    assert not Run(out).finished
    run, steps = resume(config, out)
    assert steps == [4, 5, 6]
    assert_same_run(run, unbroken)


def stop_at(step):
    def on_log(run):
        if run.metrics[-1]["step"] == step:
            raise KeyboardInterrupt

    return on_log


@pytest.mark.parametrize(("warm_steps", "kind"), [(0, "consistency"), (4, "supervised")])
def test_a_stop_shows_a_notebook_one_line_that_names_the_saved_run(config, home, warm_steps, kind):
    with pytest.raises(KeyboardInterrupt) as stop:
        train(config.replace(warm_steps=warm_steps), on_log=stop_at(2))
    [checkpoint] = home.glob(f"runs/{kind}-*/checkpoint.pt")
    line = f"Stopped. The run is saved in {checkpoint.parent}. Run this again to go on."
    assert stop.value._render_traceback_() == [line]


@pytest.mark.parametrize(
    "settings", [{"optimizer": "adamw"}, {"optimizer": "adadelta"}, {"precision": "bf16"}], ids=str
)
def test_other_optimizers_and_precisions_resume_exactly(config, tmp_path, monkeypatch, settings):
    monkeypatch.setattr(loop, "LOG_LINES", 2)  # so that the checkpoint holds steps not yet logged
    config = config.replace(warm_steps=0, steps=4, validations=1, **settings)
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path / "broken", stop_at(4))
    assert_same_run(train(config, tmp_path / "broken"), train(config, tmp_path / "whole"))


def train_with_another(config, home, barrier, steps):
    os.environ["STRCR_HOME"] = str(home)

    def count(_):
        with steps.get_lock():
            steps.value += 1

    barrier.wait(PATIENCE)
    assert train(config, on_log=count).results.pooled.n == 5


def test_two_processes_on_one_run_train_it_once(config, unbroken, home, start):
    barrier, steps = PROCESSES.Barrier(2), PROCESSES.Value("i", 0)
    pair = [start(train_with_another, config, home, barrier, steps) for _ in range(2)]
    assert [exit_code(process) for process in pair] == [0, 0]
    assert steps.value == config.warm_steps + config.steps
    assert_same_run(Run(home / "runs" / unbroken.folder.name), unbroken)


@pytest.mark.usefixtures("warmed")
def test_non_finite_loss_stops_clearly_and_the_checkpoint_still_resumes(
    config, unbroken, tmp_path, monkeypatch
):
    out, objective = tmp_path / "run", learner.objective

    def spoiled(*arguments):
        terms = objective(*arguments)
        return terms | {"loss": terms["loss"] * float("nan")} if len(Run(out).metrics) == 3 else terms

    with (
        monkeypatch.context() as patch,
        pytest.raises(StrcrError, match=r"not finite at step 4.*checkpoint\.pt"),
    ):
        patch.setattr(learner, "objective", spoiled)
        train(config, out)
    assert not Run(out).finished
    run, steps = resume(config, out)
    assert steps == [4, 5, 6]
    assert_same_run(run, unbroken)


def diverge(config, home, rate):
    os.environ["STRCR_HOME"] = str(home)
    with pytest.raises(StrcrError, match=f"not finite.*lower {rate}"):
        train(config.replace(**{rate: 1e30}))


@pytest.mark.parametrize(("warm_steps", "rate"), [(0, "learning_rate"), (6, "warm_learning_rate")])
def test_absurd_rate_is_named_and_leaves_no_model(config, home, start, warm_steps, rate):
    # In a child, since on a CPU the backward pass of grid_sample crashes the process if its grid has a NaN.
    assert exit_code(start(diverge, config.replace(warm_steps=warm_steps), home, rate)) == 0
    assert not list(home.rglob("model.safetensors"))


@pytest.mark.parametrize("size", [0, 10, 5000, -100])
def test_damaged_checkpoint_is_named_in_the_error(config, tmp_path, size):
    config, checkpoint = config.replace(warm_steps=0), tmp_path / "run" / "checkpoint.pt"
    with pytest.raises(KeyboardInterrupt):
        train(config, checkpoint.parent, stop_at(2))
    checkpoint.write_bytes(checkpoint.read_bytes()[:size])
    with pytest.raises(StrcrError, match=r"checkpoint\.pt is damaged"):
        train(config, checkpoint.parent)
