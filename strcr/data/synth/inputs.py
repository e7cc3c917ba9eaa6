"""The settings and the user's files that the generator follows."""

from dataclasses import dataclass, field
from pathlib import Path

from strcr.config import ASCII, Architecture, Config
from strcr.data.file_hashes import hash_file
from strcr.data.image_files import files_below, images_below
from strcr.errors import StrcrError
from strcr.hints import Hints
from strcr.storage import digest

from .common import warn

FONT_SUFFIXES = (".ttf", ".otf", ".ttc", ".otc", ".woff", ".woff2")
MAX_BACKGROUNDS = 256  # every worker holds them all
GENERAL_CHARSET = 10_000  # characters


@dataclass(frozen=True)
class Inputs:
    charset: str = "".join(sorted(ASCII))  # sorted, so that a reordered charset gives the same words
    max_length: int = Architecture().max_length
    fonts: tuple[Path, ...] = ()
    words: Path | None = None
    backgrounds: tuple[Path, ...] = ()
    content: str = ""  # of the files: what was loaded before an edit is not used after it
    hints: Hints = field(default_factory=Hints)  # with any, every text is drawn from them
    line_length: int | None = None  # of the texts that are more than a word, if not max_length

    @classmethod
    def of(cls, config: Config) -> "Inputs":
        fonts = _font_files(_existing("fonts", config.fonts)) if config.fonts else []
        words = [_existing("words", config.words)] if config.words else []
        if words and words[0].is_dir():
            raise StrcrError(f"words must be a text file, and {words[0]} is a folder.")
        photos = _background_files(_existing("backgrounds", config.backgrounds)) if config.backgrounds else []
        # The charset and length of a general model, such as ppocr, say nothing about the user's texts.
        is_general = config.keep_shape and len(config.charset) > GENERAL_CHARSET
        return cls(
            "".join(sorted(ASCII if is_general else config.charset)),
            min(config.max_length, cls.max_length) if config.keep_shape else config.max_length,
            tuple(fonts),
            words[0] if words else None,
            tuple(photos),
            digest([[hash_file(file) for file in files] for files in (fonts, words, photos)]),
            Hints.of(config),
            config.max_length if config.keep_shape and config.rendering == "varied" else None,
        )


def _existing(setting: str, location: str) -> Path:
    path = Path(location).expanduser().absolute()
    if not path.exists():
        raise StrcrError(f"Bad setting {setting}: {path} does not exist.")
    return path


def _font_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in files_below(path) if file.lower().endswith(FONT_SUFFIXES))
    if not files:
        raise StrcrError(f"{path} holds no font files ({', '.join(FONT_SUFFIXES)}).")
    return list(map(Path, files))


def _background_files(path: Path) -> list[Path]:
    files = list(images_below(path)) if path.is_dir() else [str(path)]
    if not files:
        raise StrcrError(f"Bad setting backgrounds: {path} holds no image files.")
    used = min(len(files), MAX_BACKGROUNDS)
    if used < len(files):
        warn(f"Using {used} of the {len(files):,} backgrounds in {path}, evenly spaced by name.")
    return [Path(files[index * len(files) // used]) for index in range(used)]
