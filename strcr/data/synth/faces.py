"""The faces to choose from: the built-in ones, or the user's fonts."""

import csv
from functools import lru_cache
from pathlib import Path
from random import Random

from strcr.errors import StrcrError

from .common import ASSETS, some_of, warn
from .domains import DomainName, Faces
from .face import Face, FontFile
from .inputs import Inputs
from .language import Language

ATTEMPTS = 6
FacesByKind = dict[str, list[Face]]


@lru_cache(maxsize=4)
def faces_of(inputs: Inputs, domain: DomainName, cap_height: int) -> FacesByKind:
    """The faces that have some of the charset. Together they draw all of it."""
    faces = _own(inputs, cap_height) if inputs.fonts else _built_in(inputs.charset, domain, cap_height)
    faces = [face for face in faces if len(face.characters) > 1]
    _require_all(inputs, faces)
    kinds = dict.fromkeys(face.kind for face in faces)
    return {kind: [face for face in faces if face.kind == kind] for kind in kinds}


def draw_face(rng: Random, settings: Faces, faces: FacesByKind, language: Language, text: str) -> Face | None:
    """A face that can draw the text, if there is one."""

    def suits(face: Face) -> bool:
        if face.caps_only:  # it shows capitals, so they are the label; ß has no single one
            label = text.upper()
            return (
                len(label) == len(text) and language.characters.issuperset(label) and face.draws(text + label)
            )
        return face.draws(text)

    for _ in range(ATTEMPTS):
        if suits(face := _draw(rng, settings, faces)):
            return face
    rest = [face for group in faces.values() for face in group if face.characters.issuperset(text)]
    rng.shuffle(rest)
    return next(filter(suits, rest), None)


def _draw(rng: Random, settings: Faces, faces: FacesByKind) -> Face:
    weights = {kind: weight for kind, weight in vars(settings).items() if weight and kind in faces}
    kind = rng.choices(list(weights), list(weights.values()))[0] if weights else rng.choice(list(faces))
    return rng.choice(faces[kind])


def _require_all(inputs: Inputs, faces: list[Face]) -> None:
    def shows(face: Face, character: str) -> bool:
        return (not face.caps_only or character == character.upper()) and face.draws(character)

    missing = [each for each in inputs.charset.strip() if not any(shows(face, each) for face in faces)]
    if missing:
        listed = some_of([f"{character} (U+{ord(character):04X})" for character in missing], 40)
        capitals = [face.name for face in faces if face.caps_only and any(map(face.draws, missing))]
        raise StrcrError(
            f"No {'font in `fonts`' if inputs.fonts else 'built-in font'} can draw {listed}. "
            + (f"Small letters are capitals in {some_of(capitals)}. " if capitals else "")
            + "Set fonts to a folder with fonts for the whole charset, or take these out of the charset."
        )


def _built_in(charset: str, domain: DomainName, cap_height: int) -> list[Face]:
    characters, is_ascii = frozenset(charset), charset.isascii()
    scripts = [] if is_ascii else sorted((ASSETS / "scripts").iterdir(), key=lambda path: path.stem)
    faces = []
    with (ASSETS / "faces.csv").open(encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table):
            if row["domain"] != domain:
                continue
            latin = ASSETS / "faces" / f"{row['name']}.woff2"
            if is_ascii:  # every Latin file has all of it, so none needs opening yet
                files = [FontFile(latin, 0, characters | {" "}, "H")] if latin.exists() else []
            else:
                paths = [latin] if latin.exists() else []
                paths += [path for path in scripts if path.name.startswith(f"{row['name']}.")]
                files = [file for path in paths for file in _read_font(path, characters)]
                files.sort(key=lambda file: "H" not in file.samples)
            if files:
                caps_only = row["cases"] == "upper"
                faces.append(Face(row["name"], row["kind"], files, cap_height, caps_only, has_ascii=is_ascii))
    return faces


def _own(inputs: Inputs, cap_height: int) -> list[Face]:
    characters = frozenset(inputs.charset)
    faces, problems = [], []
    for path in inputs.fonts:
        try:
            for file in _read_font(path, characters):
                face = Face(path.name, "sans", [file], cap_height)
                face.caps_only = face.looks_caps_only()
                faces.append(face)
        except Exception:  # fontTools meets damage with errors of every type
            problems.append(str(path))
    if not faces:
        raise StrcrError(f"Cannot read {some_of(problems)}: damaged, or not an outline font.")
    if problems:
        warn(f"Skipping fonts that are damaged or have no outlines: {some_of(problems)}.")
    return faces


@lru_cache(maxsize=64)
def _shared(characters: frozenset[str]) -> frozenset[str]:
    """Most fonts cover the same characters: one copy of thousands of them will do."""
    return characters


def _read_font(path: Path, characters: frozenset[str]) -> list[FontFile]:
    from fontTools.ttLib import TTCollection, TTFont

    files = []
    with path.open("rb") as stream:
        is_collection = stream.read(4) == b"ttcf"
        stream.seek(0)
        fonts = TTCollection(stream, lazy=True).fonts if is_collection else [TTFont(stream, lazy=True)]
        for index, font in enumerate(fonts):
            # Glyph names are of no use here, and finding them would parse far larger tables.
            font.setGlyphOrder([str(number) for number in range(font["maxp"].numGlyphs)])
            mapped = {chr(code) for code, glyph in (font.getBestCmap() or {}).items() if glyph != "0"}
            covered = characters & mapped
            letters = (
                sorted(filter(str.isalnum, covered)) or sorted(filter(str.isalnum, mapped)) or sorted(covered)
            )
            samples = "H" * ("H" in mapped) + "".join(letters[:: len(letters) // 24 + 1])
            files.append(FontFile(path, index, _shared(covered | {" "}), samples))
    return files
