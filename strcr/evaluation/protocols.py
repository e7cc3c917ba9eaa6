"""When a reading counts as right."""

import functools
import re
import unicodedata

from rapidfuzz.distance import Levenshtein

_DROPPED = {"36": re.compile(r"[^0-9a-z]"), "62": re.compile(r"[^0-9A-Za-z]"), "94": re.compile(r"[^!-~]")}

# Unicode's name of a letter gives its plain spelling, as in L WITH STROKE, DOTLESS I and LIGATURE OE.
_LATIN_NAME = re.compile(r"LATIN (?:SMALL|CAPITAL) (?:LETTER|LIGATURE) (?:\w+ )*?([A-Z]{1,2})(?: |$)")
_NAMED_OTHERWISE = {"ß": "ss", "ð": "d", "þ": "th", "ŋ": "n", "ĸ": "q", "ə": "e"}


def resolve_protocol(protocol: str, charset: str) -> str:
    """`auto` is the field's 36-character protocol, unless that would ignore letters that the model reads."""
    if protocol != "auto":
        return protocol
    if not _has_ascii_spelling(charset):
        return "exact"
    return "36" if all(map(str.isascii, _letters_and_digits(charset))) else "letters"


def normalise(text: str, protocol: str) -> str:
    if protocol == "exact":
        return unicodedata.normalize("NFC", text)
    if protocol == "letters":  # not casefold(), which would make ß equal ss
        return _letters_and_digits(unicodedata.normalize("NFC", text).lower().replace("ς", "σ"))
    folded = text if text.isascii() else "".join(map(_fold, text))
    return _DROPPED[protocol].sub("", folded.lower() if protocol == "36" else folded)


def comparable(label: str, text: str, protocol: str) -> tuple[str, str]:
    """Both as the protocol sees them, or whole if it would drop a letter or all of the label."""
    if not normalise(label, protocol) or (protocol in _DROPPED and not _has_ascii_spelling(label)):
        protocol = "exact"
    return normalise(label, protocol), normalise(text, protocol)


def similarity(label: str, text: str, protocol: str) -> float:
    """One minus edit distance over the longer length. It is 1 exactly when the reading is right."""
    return Levenshtein.normalized_similarity(*comparable(label, text, protocol))


def _letters_and_digits(text: str) -> str:
    """Of any script, with their accents and vowel signs."""
    return "".join(c for c in text if c.isalpha() or c.isdecimal() or unicodedata.category(c)[0] == "M")


def _has_ascii_spelling(text: str) -> bool:
    """Whether folding keeps every letter and digit. Modifier letters, such as ʻ, pass as punctuation."""
    return text.isascii() or all(
        c.isascii() or unicodedata.category(c) not in ("Lu", "Ll", "Lt", "Lo", "Nd")
        for c in "".join(map(_fold, text))
    )


@functools.cache
def _fold(character: str) -> str:
    """A Latin letter as ASCII letters and combining accents, and anything else as Unicode decomposes it."""
    folded = ""
    for part in unicodedata.normalize("NFKD", character):
        named = _LATIN_NAME.match(unicodedata.name(part, ""))
        plain = _NAMED_OTHERWISE.get(part.lower(), named[1] if named else "")
        folded += (plain.upper() if part.isupper() else plain.lower()) or part
    return folded
