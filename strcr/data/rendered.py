"""The word generator as a set of crops."""

import hashlib
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from PIL import Image

from strcr.config import PAPER_SIZE, Config, Size
from strcr.data.crops import Crops, Indices, decode_all
from strcr.storage import digest, located

if TYPE_CHECKING:
    from strcr.data.synth import Inputs, Renderer

JPEG_QUALITY = 95


@dataclass(frozen=True)
class RenderedSet:
    domain: Literal["synthetic", "simulated"]
    seed: int
    count: int
    config: Config = field(default_factory=Config)

    def __len__(self) -> int:
        return self.count

    def __str__(self) -> str:
        return f"rendered, {self.domain} domain"

    def read(self, indices: Indices, size: Size = PAPER_SIZE) -> Crops:
        if self.config.keep_shape:
            renderer = self._renderer(self.config.image_size[0])
            drawn = [renderer.word(self.seed, index) for index in indices.tolist()]
            images = [Image.fromarray(image) for image, _, _ in drawn]
            return decode_all(images, [label for _, _, label in drawn], size)
        words = self._renderer(size[0]).words(self.seed, indices.tolist(), size[1])
        return Crops(words.images, words.aspects, words.labels, {})

    def records(self, indices: Indices) -> list[tuple[bytes, str]]:
        """JPEG files and labels. The images are as high as `image_size`, and keep their aspect ratios."""
        import cv2

        renderer = self._renderer(self.config.image_size[0])
        records = []
        for index in indices.tolist():
            image, _, label = renderer.word(self.seed, index)
            _, data = cv2.imencode(".jpg", image[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))
            records.append((data.tobytes(), label))
        return records

    def check(self) -> None:
        """Raise or warn here, before any worker starts, of what cannot be rendered."""
        self._renderer(self.config.image_size[0])

    @property
    def fingerprint(self) -> str:
        self.check()
        inputs = [
            self._inputs.charset,
            self._inputs.max_length,
            self._inputs.content,
            *filter(None, [*self._inputs.hints, self._inputs.line_length]),
        ]
        return digest([self.domain, self.seed, self.count, self.config.rendering, inputs, generator_hash()])

    @property
    def settings(self) -> list[object]:
        """What names the set, whatever the generator's code and the user's files hold."""
        config = self.config
        files = [at and str(at.resolve()) for at in self._files.values()]
        return [
            self.domain,
            self.seed,
            self.count,
            config.rendering,
            config.charset,
            config.max_length,
            files,
        ]

    @property
    def _files(self) -> dict[str, Path | None]:
        named = {name: getattr(self.config, name) for name in ("fonts", "words", "backgrounds")}
        return {name: located(at) if at else None for name, at in named.items()}

    @cached_property
    def _inputs(self) -> "Inputs":
        """Kept, and sent to workers with the set, so that folders are listed and hashed once."""
        from strcr.data.synth import Inputs

        return Inputs.of(self.config.replace(**self._files))

    def _renderer(self, height: int) -> "Renderer":
        from strcr.data.synth import Renderer
        from strcr.data.synth.varied import domain_named

        return Renderer(domain_named(self.domain, self.config.rendering), self._inputs, height)


@cache
def generator_hash() -> str:
    """Of the generator's code and assets, so that an edit to either renders anew."""
    hasher = hashlib.sha256()
    for path in sorted((Path(__file__).parent / "synth").rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            hasher.update(path.read_bytes())
    return hasher.hexdigest()
