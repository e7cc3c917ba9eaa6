"""When a reading counts as right."""

import re
import unicodedata

from rapidfuzz.distance import Levenshtein

_DROPPED = {"36": re.compile(r"[^0-9a-z]"), "62": re.compile(r"[^0-9A-Za-z]"), "94": re.compile(r"[^!-~]")}


def resolve_protocol(protocol: str, charset: str) -> str:
    """`auto` is the field's 36-character protocol, unless that would drop letters that the model reads."""
    if protocol != "auto":
        return protocol
    is_latin = all("LATIN" in unicodedata.name(letter, "") for letter in charset if letter.isalpha())
    return "36" if is_latin else "exact"


def normalise(text: str, protocol: str) -> str:
    if protocol == "exact":
        return unicodedata.normalize("NFC", text)
    decomposed = unicodedata.normalize("NFKD", text)
    return _DROPPED[protocol].sub("", decomposed.casefold() if protocol == "36" else decomposed)


def comparable(label: str, text: str, protocol: str) -> tuple[str, str]:
    """Both as the protocol sees them. A label of which nothing would be left is compared whole."""
    if not normalise(label, protocol):
        protocol = "exact"
    return normalise(label, protocol), normalise(text, protocol)


def similarity(label: str, text: str, protocol: str) -> float:
    """One minus edit distance over the longer length. It is 1 exactly when the reading is right."""
    return Levenshtein.normalized_similarity(*comparable(label, text, protocol))
