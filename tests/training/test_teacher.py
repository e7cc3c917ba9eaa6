"""Pseudo-labels from a fixed teacher."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import png, write_lmdb
from PIL import Image, ImageDraw
from tiny import CPU, TINY, lively_model, pixels, same, weights, write_data

from strcr import Run, StrcrError, load, train
from strcr.convert.loading import load_model
from strcr.data.folder import Data
from strcr.data.images import open_image
from strcr.data.leaks import COPY
from strcr.model.file import save_model
from strcr.model.transfer import carry_over
from strcr.training import teacher
from strcr.training.feed import TAUGHT
from strcr.training.teacher import DOUBTFUL, UNFIT, Teacher

WORDS = ["house", "market", "garden", "music", "Exit"]
STUDENT = TINY.replace(charset="abcdefghijklmnopqrstuvwxyz", teacher="pretrained", threshold=0.5)


def drawn(word, turns=0):
    image = Image.new("RGB", (14 * len(word) + 4, 34), "wheat")
    ImageDraw.Draw(image).text((4, 1), word, "navy", font_size=24)
    return np.rot90(np.asarray(image), turns)


def with_unlabeled(root, images):
    shutil.rmtree(write_data(root) / "unlabeled")
    write_lmdb(root / "unlabeled", [image if isinstance(image, bytes) else png(image) for image in images])
    return root


@pytest.fixture
def config(tmp_path):
    return STUDENT.replace(data=with_unlabeled(tmp_path / "data", map(drawn, WORDS)))


@pytest.fixture
def crops_read(monkeypatch):
    counts, read = [], teacher._read

    def counted(recognizer, images):
        counts.append(len(images))
        return read(recognizer, images)

    monkeypatch.setattr(teacher, "_read", counted)
    return counts


def taught_by(model, config):
    return Teacher(str(model), load_model).teach(config, Data(config), CPU)


def test_crops_come_labeled_and_turned_the_way_that_the_teacher_read_them(tmp_path):
    model = load_model("pretrained")
    turning = STUDENT.replace(
        **vars(model.architecture) | {"turn_tall": True, "turn_over": True}
    ).architecture
    save_model(carry_over(model, turning), tmp_path / "teacher")
    images = [drawn("market", turns) for turns in range(4)]
    config = STUDENT.replace(data=with_unlabeled(tmp_path / "data", images), image_size="48x160")
    crops = taught_by(tmp_path / "teacher", config).crops(Data(config)).read(np.arange(4), config.image_size)
    assert crops.labels == ["market"] * 4 and crops.images.shape == (4, 48, 160, 3)
    assert all(np.array_equal(open_image(source), images[0]) for source in crops.sources)


def test_what_cannot_be_trained_on_is_dropped_and_counted(tmp_path):
    data = with_unlabeled(tmp_path / "data", [*map(drawn, WORDS), b"no image", pixels(5, 4)[0]])
    run = train(STUDENT.replace(data=data, pattern="[a-l].*"))
    dropped = run.summary["skipped"]["unlabeled"]
    assert dropped["teacher's reading: character outside the charset"] == dropped[COPY] == 1
    assert dropped[UNFIT] == 2 and sum(dropped.values()) == 5 and run.summary["crops"][TAUGHT] == 2
    assert run.metrics[-1]["confident_ratio"] == pytest.approx(2 / 7)


def test_each_crop_is_read_once_whatever_the_student(config, crops_read):
    train(config)
    train(config.replace(threshold=0.1, seed=1, image_size="32x64", charset="Eabceghikmnorstuxd"))
    assert crops_read == [len(WORDS)]


def test_every_student_counts_the_teachers_seconds_and_a_resumed_one_only_once(config, monkeypatch):
    read = teacher._read
    monkeypatch.setattr(teacher, "_read", lambda *given: [r._replace(seconds=1000) for r in read(*given)])

    def stop(run):
        if run.has_trained:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(config.replace(checkpoint_seconds=0), on_log=stop)
    for run in (train(config), train(config.replace(seed=1))):
        assert run.summary["seconds"] // 1000 == len(WORDS)


def test_the_teacher_reads_no_more_than_the_run_can_use(config, crops_read, monkeypatch):
    monkeypatch.setattr(teacher, "PIECE", 1)
    assert len(taught_by("pretrained", config.replace(steps=1, unlabeled_batch=2)).lessons) == 2
    assert sum(crops_read) < len(WORDS)
    some = taught_by("pretrained", config.replace(unlabeled_share=0.6))
    assert len(some.lessons) + some.dropped.total() == 3


@pytest.mark.parametrize(("network", "keep_shape"), [("trba", False), ("trba", True), ("crnn", True)])
def test_the_student_learns_the_teachers_readings(tmp_path, network, keep_shape):
    # One width, since a batch holds crops of like shape, and BatchNorm would give a lone word away.
    images = [np.asarray(Image.fromarray(drawn(word)).resize((80, 32))) for word in WORDS[:4]]
    data = write_lmdb(tmp_path / "alone", list(map(png, images)))
    config = STUDENT.replace(data=data, unlabeled_alone=True, online_augment="none", unlabeled_batch=8)
    config = config.replace(steps=120, hidden=32, optimizer="muon", learning_rate=0.015, rectifier_width=0)
    run = train(config.replace(network=network, keep_shape=keep_shape, normalisation="ink"))
    assert run.metrics[-1]["consistency"] < run.metrics[0]["consistency"] / 10
    assert [word.text for word in load(run).read(images)] == WORDS[:4]


def test_a_joint_batch_keeps_crops_of_two_widths_apart(config):
    run = train(config.replace(keep_shape=True, rectifier_width=0, joint_batch=True))
    assert all(line["supervised"] > 0 and line["consistency"] > 0 for line in run.metrics)


def test_a_run_is_named_by_its_teachers_weights_and_outlives_the_file(config, tmp_path):
    save_model(model := load_model("pretrained"), file := tmp_path / "teacher")
    run = train(config.replace(teacher=file))
    assert train(config.replace(ema_decay=0.5, projection=False)).folder == run.folder
    next(model.parameters()).data += 1e-3
    save_model(model, file)
    assert train(config.replace(teacher=file)).folder != run.folder
    file.unlink()
    assert train(run.config, run.folder).results == run.results


def test_noisy_student_is_taught_by_its_start(config, tmp_path):
    save_model(lively_model(), start := tmp_path / "start")
    config = TINY.replace(data=write_data(tmp_path / "blocks"), start_from=start, method="noisy_student")
    assert train(config).folder == train(config.replace(teacher=start)).folder
    with pytest.raises(StrcrError, match="needs a trained model to start from"):
        train(config.replace(start_from=None))


def test_noisy_student_resumes_with_its_warm_start_as_the_teacher(tmp_path):
    config = TINY.replace(
        data=write_data(tmp_path / "data"), method="noisy_student", warm_steps=20, checkpoint_seconds=0
    )
    unbroken, out = train(config), tmp_path / "run"

    def stop(run):
        if run.metrics[-1]["step"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(config, out, stop)
    assert same(weights(train(Run(out).config, out)), weights(unbroken))
    assert unbroken.metrics[-1]["confident_ratio"] > 0


@pytest.mark.parametrize("network", ["trba", "crnn"])
def test_a_start_that_is_sure_of_nothing_only_warns(network, tmp_path, caplog):
    config = TINY.replace(data=write_data(tmp_path / "data"), warm_steps=1, threshold=1, joint_batch=True)
    last = train(config.replace(network=network, method="noisy_student")).metrics[-1]
    assert last["confident_ratio"] == last["consistency"] == 0 and "None of the teacher's" in caplog.text


def test_ppocr_and_an_export_can_teach(config):
    pytest.importorskip("rapidocr")
    assert {lesson.text for lesson in taught_by("ppocr", config).lessons} == set(WORDS[:4])
    export = Path(__file__).parents[1] / "stored/onnx_format1/model.onnx"
    with pytest.raises(StrcrError, match="None of the teacher's readings"):  # it was hardly trained
        taught_by(export, config)


def test_a_teacher_that_is_missing_or_teaches_nothing_is_refused(config):
    with pytest.raises(StrcrError, match="Bad setting teacher: There is no run or model"):
        train(config.replace(teacher="nowhere"))
    with pytest.raises(StrcrError, match=r"None of the teacher's readings.*outside the charset"):
        train(config.replace(charset="abc"))
    with pytest.raises(StrcrError, match=f"5 × {DOUBTFUL}"):
        train(config.replace(threshold=1))
