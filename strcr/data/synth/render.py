"""The stages in order: text and face, layout, geometry, paint, camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from strcr.config import HEIGHT, Config

from .camera import photograph
from .common import Picture
from .domains import DOMAINS, Domain, DomainName
from .face import CAP_HEIGHT, Face
from .faces import draw_face, faces_of
from .forms import draw_form
from .geometry import draw_view
from .inputs import Inputs
from .language import language_of
from .layout import lay_out
from .paint import paint
from .strokes import other_forms
from .textures import backgrounds_of
from .varied import domain_named

ATTEMPTS = 20


@dataclass(frozen=True)
class Words:
    images: NDArray[np.uint8]  # [count, height, width, 3], RGB
    aspects: NDArray[np.float32]  # [count]: width over height, before resizing
    labels: list[str]


def render_words(
    domain: DomainName, seed: int, start: int, count: int, config: Config | None = None
) -> Words:
    """Words `start` to `start + count - 1` of a domain. They do not depend on how calls are chunked."""
    if domain not in DOMAINS:
        raise ValueError(f"unknown domain {domain!r}: choose from {', '.join(DOMAINS)}")
    return render_domain(domain_named(domain, (config or Config()).rendering), seed, start, count, config)


def render_domain(domain: Domain, seed: int, start: int, count: int, config: Config | None = None) -> Words:
    """As `render_words`, with settings of your own."""
    if start < 0 or count < 0:
        raise ValueError(f"start and count must not be negative, got {start} and {count}")
    config = config or Config()
    height, width = config.image_size
    return Renderer(domain, Inputs.of(config), height).words(seed, range(start, start + count), width)


class Renderer:
    """Making one checks the inputs. What it loads is cached, so the next one costs nothing."""

    def __init__(self, domain: Domain, inputs: Inputs, height: int) -> None:
        self.domain, self.inputs, self.height = domain, inputs, height
        self.language = language_of(inputs, domain.text.frequency_power)
        self.faces = faces_of(inputs, domain.name, min(CAP_HEIGHT * height // HEIGHT, 2 * CAP_HEIGHT))
        self.backgrounds = backgrounds_of(inputs)

    def words(self, seed: int, indices: Sequence[int], width: int) -> Words:
        images = np.empty((len(indices), self.height, width, 3), np.uint8)
        aspects = np.empty(len(indices), np.float32)
        labels = []
        for row, index in enumerate(indices):
            images[row], aspects[row], label = self.word(seed, index, width)
            labels.append(label)
        return Words(images, aspects, labels)

    def word(self, seed: int, index: int, width: int | None = None) -> tuple[Picture, float, str]:
        """The image, its aspect ratio and its label. With no width, the image has that ratio."""
        domain = self.domain
        # Random hashes a text seed with SHA-512, so the stream is the same in every process.
        rng = Random(f"{domain.name}/{seed}/{index}")
        if domain.parts:
            weights, parts = zip(*domain.parts, strict=True)
            domain = rng.choices(parts, weights)[0]
        text, face = self._text_and_face(rng, domain)
        if face.kind == "script" and text.isupper() and rng.random() < domain.text.script_avoids_upper:
            title = text.capitalize()
            text = (
                title if self.language.fits(title) and face.draws(title) and not self.language.hints else text
            )
        label = text.upper() if face.caps_only else text
        # Only of the built-in faces is it known that every small letter looks like its capital.
        shown = other_forms(
            rng, domain.text, face, label if self.inputs.fonts else text, self.language.characters
        )
        is_blank = domain.text.form == "blank"
        sign = lay_out(rng, domain.layout, face, shown, is_blank)
        view = draw_view(rng, domain.geometry, sign, (self.height, width))
        image, contrast = paint(rng, domain.paint, sign, view, self.backgrounds)
        image = photograph(rng, domain.camera, image, view, face.stroke, contrast)
        return image, view.aspect, "" if is_blank else label

    def _text_and_face(self, rng: Random, domain: Domain) -> tuple[str, Face]:
        for _ in range(ATTEMPTS):
            text = draw_form(rng, domain.text, self.language)
            if face := draw_face(rng, domain.faces, self.faces, self.language, text):
                return text, face
        text = rng.choice(self.language.visible)  # the fonts share little, but each character has one
        face = draw_face(rng, domain.faces, self.faces, self.language, text)
        assert face is not None
        return text, face
