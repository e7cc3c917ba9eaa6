"""The stages in order: text and face, layout, geometry, paint, camera."""

from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from .camera import photograph
from .common import HEIGHT, WIDTH, Picture
from .domains import DOMAINS, Domain, DomainName
from .faces import draw_face
from .geometry import draw_view
from .layout import lay_out
from .paint import paint
from .text import draw_text


@dataclass(frozen=True)
class Words:
    images: NDArray[np.uint8]  # [count, 32, 100, 3], RGB
    aspects: NDArray[np.float32]  # [count]: width over height, before resizing
    labels: list[str]


def render_words(domain: DomainName, seed: int, start: int, count: int) -> Words:
    """Words `start` to `start + count - 1` of a domain. They do not depend on how calls are chunked."""
    if domain not in DOMAINS:
        raise ValueError(f"unknown domain {domain!r}: choose from {', '.join(DOMAINS)}")
    return render_domain(DOMAINS[domain], seed, start, count)


def render_domain(domain: Domain, seed: int, start: int, count: int) -> Words:
    """As `render_words`, with settings of your own."""
    if start < 0 or count < 0:
        raise ValueError(f"start and count must not be negative, got {start} and {count}")
    images = np.empty((count, HEIGHT, WIDTH, 3), np.uint8)
    aspects = np.empty(count, np.float32)
    labels = []
    for row in range(count):
        # Random hashes a text seed with SHA-512, so the stream is the same in every process.
        rng = Random(f"{domain.name}/{seed}/{start + row}")
        images[row], aspects[row], label = _render_word(rng, domain)
        labels.append(label)
    return Words(images, aspects, labels)


def _render_word(rng: Random, domain: Domain) -> tuple[Picture, float, str]:
    text, face = draw_text(rng, domain.text), draw_face(rng, domain)
    if face.kind == "script" and text.isupper() and rng.random() < domain.text.script_avoids_upper:
        text = text.capitalize()
    sign = lay_out(rng, domain.layout, face, text)
    view = draw_view(rng, domain.geometry, sign)
    image, contrast = paint(rng, domain.paint, sign, view)
    image = photograph(rng, domain.camera, image, view, face.stroke, contrast)
    return image, view.aspect, text.upper() if face.caps_only else text
