"""The word generator: determinism, labels, faces, pictures and assets."""

import hashlib
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest

from strcr.data.synth import DOMAINS, Domain, DomainName, Inputs, faces, render, render_domain, render_words
from strcr.data.synth.common import ASSETS
from strcr.data.synth.domains import Geometry, Layout, Text
from strcr.data.synth.face import CAP_HEIGHT, Face
from strcr.data.synth.geometry import draw_view
from strcr.data.synth.language import Language
from strcr.data.synth.layout import lay_out
from strcr.data.synth.text import draw_text

CHARSET = {chr(code) for code in range(33, 127)}
each_domain = pytest.mark.parametrize("domain", DOMAINS)


def faces_of(domain: DomainName, charset: str = Inputs().charset) -> list[Face]:
    return [face for kind in faces.faces_of(Inputs(charset), domain, CAP_HEIGHT).values() for face in kind]


def family(face: Face) -> str:
    return face.name.rsplit("-", 1)[0]


@each_domain
def test_words_do_not_depend_on_chunking(domain: DomainName) -> None:
    tail, head, whole = (render_words(domain, 3, *span) for span in ((17, 43), (0, 17), (0, 60)))
    assert head.labels + tail.labels == whole.labels
    assert np.array_equal(np.concatenate([head.images, tail.images]), whole.images)
    assert np.array_equal(np.concatenate([head.aspects, tail.aspects]), whole.aspects)


def test_a_fresh_process_renders_the_same_words_without_torch() -> None:
    script = (
        "import hashlib, sys; from strcr.data.synth import render_words;"
        "images = render_words('synthetic', 5, 40, 30).images;"
        "print(hashlib.sha256(images).hexdigest(), 'torch' in sys.modules)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYTHONHASHSEED": "7"},
        text=True,
    )
    expected = hashlib.sha256(render_words("synthetic", 5, 0, 70).images[40:].tobytes()).hexdigest()
    assert output.split() == [expected, "False"]


def test_the_default_labels_are_those_that_stored_runs_were_trained_on() -> None:
    labels = render_words("synthetic", 0, 0, 300).labels + render_words("simulated", 3, 0, 300).labels
    assert hashlib.sha256(" ".join(labels).encode()).hexdigest()[:16] == "b06389ef8cbb8029"


def test_seeds_and_domains_give_other_words() -> None:
    labels = render_words("synthetic", 0, 0, 10).labels
    assert labels != render_words("synthetic", 1, 0, 10).labels
    assert labels != render_words("simulated", 0, 0, 10).labels


def test_an_empty_request_is_fine_and_a_bad_one_is_refused() -> None:
    assert render_words("synthetic", 0, 0, 0).images.shape == (0, 32, 100, 3)
    with pytest.raises(ValueError, match="negative"):
        render_words("synthetic", 0, -1, 1)
    with pytest.raises(ValueError, match="unknown domain"):
        render_words("real", 0, 0, 1)  # type: ignore[arg-type]


def test_texts_cover_the_charset_and_resemble_scene_text() -> None:
    rng, language = Random(0), Language(Inputs(), Text.frequency_power)
    texts = [draw_text(rng, Text(), language) for _ in range(40_000)]
    lengths = np.array([len(text) for text in texts])
    assert set("".join(texts)) == CHARSET
    assert (lengths.min(), lengths.max()) == (1, 25)
    assert 4.5 < lengths.mean() < 6.5
    assert (lengths > 12).mean() < 0.05


@each_domain
def test_crops_have_their_shape_and_visible_ink(domain: DomainName) -> None:
    words = render_words(domain, 0, 0, 400)
    assert words.images.shape == (400, 32, 100, 3) and words.images.dtype == np.uint8
    assert words.aspects.shape == (400,) and words.aspects.dtype == np.float32
    assert np.corrcoef(words.aspects, [len(label) for label in words.labels])[0, 1] > 0.5
    low, high = np.percentile(words.images @ np.array([0.299, 0.587, 0.114]), [1, 99], axis=(1, 2))
    assert (high - low).min() > 12


@pytest.mark.parametrize(
    "geometry", [Geometry(), Geometry(arc=1), Geometry(wave=1), Geometry(steep=1, perspective=1, slant=1)]
)
def test_the_crop_is_tight_and_holds_the_whole_word(geometry: Geometry) -> None:
    layout = Layout(line_above=0, line_below=0, adjacent_word=0)
    geometry = replace(geometry, loose=0, margin_x=(0.25, 0.25), margin_y=(0.25, 0.25))
    for seed in range(20):
        rng = Random(seed)
        sign = lay_out(rng, layout, faces_of("synthetic")[1], "HUNDRED")
        rows, columns = np.nonzero(draw_view(rng, geometry, sign, (32, 100)).coverage(sign.ink) > 0.3)
        assert 0 < rows.min() < 10 and 21 < rows.max() < 31
        assert 0 < columns.min() < 15 and 84 < columns.max() < 99


def test_caps_only_faces_get_upper_case_labels(monkeypatch: pytest.MonkeyPatch) -> None:
    face = next(face for face in faces_of("synthetic") if face.name == "bebas-neue-400")
    monkeypatch.setattr(render, "draw_face", lambda *arguments: face)
    labels = render_domain(Domain("synthetic", text=Text(upper=0)), 0, 0, 30).labels
    assert labels == [label.upper() for label in labels]


@each_domain
def test_every_face_has_every_glyph(domain: DomainName) -> None:
    for face in faces_of(domain):
        assert all(face.glyph(character).mask.any() for character in CHARSET), face.name
        assert face.looks_caps_only() == face.caps_only, face.name


def test_the_domains_share_no_family() -> None:
    synthetic, simulated = faces_of("synthetic", "aя"), faces_of("simulated", "aя")
    assert len(synthetic) >= 100 and len(simulated) >= 25
    assert set(map(family, synthetic)).isdisjoint(map(family, simulated))


def test_assets_are_small_and_licensed() -> None:
    assert sum(path.stat().st_size for path in ASSETS.rglob("*") if path.is_file()) < 10_000_000
    licences = ASSETS / "licences"

    def credits(name: str) -> dict[str, str]:
        lines = (licences / name).read_text(encoding="utf-8").splitlines()
        return {line.split(" | ")[0]: line.split(" | ")[1] for line in lines if " | " in line}

    every, face_licences = faces_of("synthetic", "aя") + faces_of("simulated", "aя"), credits("faces.txt")
    assert {face.name for face in every} == {path.name.split(".")[0] for path in ASSETS.rglob("*.woff2")}
    assert all((licences / f"{face_licences[family(face)]}.txt").is_file() for face in every)
    assert {path.stem for path in (ASSETS / "photos").iterdir()} <= set(credits("photos.txt"))
    assert "MIT License" in (licences / "words.txt").read_text(encoding="utf-8")
