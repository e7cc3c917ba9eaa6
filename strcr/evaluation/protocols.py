"""When a reading counts as right."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from rapidfuzz.distance import Levenshtein

AUTOMATIC = ("36", "letters", "exact")  # what `auto` chooses from, the most lenient first
MANY_SCRIPTS = 3  # a language has its own script, and often Latin beside it
LOAN_WORDS = 0.02  # the share of labels that may have accents in English; in German it is about 0.1

_EAST_ASIAN = re.compile(r"CJK|IDEOGRAPHIC|HIRAGANA|KATAKANA|HANGUL|BOPOMOFO")
_DROPPED = {"36": re.compile(r"[^0-9a-z]"), "62": re.compile(r"[^0-9A-Za-z]"), "94": re.compile(r"[^!-~]")}

# Unicode's name of a letter gives its plain spelling, as in L WITH STROKE, DOTLESS I and LIGATURE OE.
_LATIN_NAME = re.compile(r"LATIN (?:SMALL|CAPITAL) (?:LETTER|LIGATURE) (?:\w+ )*?([A-Z]{1,2})(?: |$)")
_NAMED_OTHERWISE = {"ß": "ss", "ð": "d", "þ": "th", "ŋ": "n", "ĸ": "q", "ə": "e"}


def resolve_protocol(protocol: str, charset: str | None, labels_by_set: Iterable[Iterable[str]]) -> str:
    """`auto` is the field's 36-character protocol, unless that would ignore letters of the user's text.

    The charset tells which those are. If it is unknown or general-purpose, the labels do.
    """
    if protocol != "auto":
        return protocol
    if charset is not None and not _is_general_purpose(charset):
        return _suited_to(charset)
    return strictest(map(_suited_to_labels, labels_by_set))


def strictest(automatic: Iterable[str]) -> str:
    return max(automatic, key=AUTOMATIC.index, default=AUTOMATIC[0])


def normalise(text: str, protocol: str) -> str:
    if protocol == "exact":
        return unicodedata.normalize("NFC", text)
    if protocol == "letters":  # not casefold(), which would make ß equal ss
        return _letters_and_digits(unicodedata.normalize("NFC", text).lower().replace("ς", "σ"))
    folded = text if text.isascii() else "".join(map(_fold, text))
    return _DROPPED[protocol].sub(_keep_other_scripts, folded.lower() if protocol == "36" else folded)


def comparable(label: str, text: str, protocol: str) -> tuple[str, str]:
    """Both as the protocol sees them, or whole if it cannot spell the label or leaves nothing of it."""
    if not normalise(label, protocol) or (protocol in _DROPPED and not _has_ascii_spelling(label)):
        protocol = "exact"
    return normalise(label, protocol), normalise(text, protocol)


def similarity(label: str, text: str, protocol: str) -> float:
    """One minus edit distance over the longer length. It is 1 exactly when the reading is right."""
    return Levenshtein.normalized_similarity(*comparable(label, text, protocol))


def _suited_to(text: str) -> str:
    if not _has_ascii_spelling(text):
        return "exact"
    return "36" if _letters_and_digits(text).isascii() else "letters"


def _suited_to_labels(labels: Iterable[str]) -> str:
    needs = Counter(map(_suited_to, labels))
    few = LOAN_WORDS * needs.total()
    return "exact" if needs["exact"] > few else "letters" if needs["exact"] + needs["letters"] > few else "36"


@functools.lru_cache(maxsize=8)
def _is_general_purpose(charset: str) -> bool:
    letters = (c for c in unicodedata.normalize("NFKC", charset) if unicodedata.category(c) in ("Ll", "Lo"))
    names = (unicodedata.name(letter, "CJK") for letter in letters)
    return len({"CJK" if _EAST_ASIAN.match(name) else name.split()[0] for name in names}) >= MANY_SCRIPTS


def _keep_other_scripts(dropped: re.Match[str]) -> str:
    """Or a reading with a stray Chinese character would count as right."""
    return "" if _has_ascii_spelling(dropped[0]) else dropped[0]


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
