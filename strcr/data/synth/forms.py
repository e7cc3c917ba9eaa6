"""Texts that are more than a word: phrases, lines, the fields of forms and receipts, codes and plates."""

from collections.abc import Callable
from dataclasses import replace
from random import Random
from string import ascii_uppercase, digits

from .domains import Form, Text
from .language import Language
from .text import draw_text, recase

# 9 stands for a digit, 1 for a digit other than zero, A for a capital, and _ for a space.
VALUES = """
    9 9 19 199 9.99 9.99 19.99 19.99 199.99 1,999.99 0.99 0.00 9.90 19.00 19,99 -9.99 (9.99) 9.999 $19.99
    $9.99 AA19.99 AA_19.90 9% 19% 9.99% 9x 1_x_19.99 19_99 1_999 99/99/2099 99-99-2099 99.99.99 2099-99-99
    99/99/99 99:99 99:99:99 1:99_AM 1:99_PM 99-9999999 999-999_9999 (199)_999-9999 +19_999_999999 9999_9999
    #199 *** 9.99_A (199999-A) A9999 AA-99999 No.19 19kg 1.9L 19/9 @9.99
"""
CODE_MARKS = "--::./_#+="
PLATES = """
    AA_AA_99 AA-AA-99 AA_9999 AAA_999 AAA-9999 AAA9999 99_A_999_AA 99A999AA 99_999_AAA 9AAA999 AA99_AAA
    AA-999-AA A_999_AA 9999_AAA AA_99_AA_9999 A-AA_9999 999_AAA 99-AAA-9
"""
ONSETS = "b d d f g g h k l m n p r s s t v w z st sch sp br gr kr pf tr fl bl j ch"
VOWELS = "a a e e e e i i o u u ei ie au eu"
CODAS = "n n n r r s t l m ch ch cht ck tz ng nd st ss ff tt ll rd ft hr lt sch b g"
LINE_WORD_LENGTHS = (0, 18, 22, 17, 11, 9, 8, 6, 4, 3, 1.5, 0.7)
LONGEST_LINE = 80  # characters


def draw_form(rng: Random, settings: Text, language: Language) -> str:
    """A text that fits the charset and the length of a line."""
    if settings.form == "word" or language.hints or settings.form == "blank":
        return draw_text(rng, settings, language)
    text = _FORMS[settings.form](rng, settings, language)[: language.line_length].strip()
    return language.fitted_line(text) or draw_text(rng, settings, language)


def _filled(rng: Random, pattern: str) -> str:
    choices = {"9": digits, "1": digits[1:], "A": ascii_uppercase, "_": " "}
    return "".join(rng.choice(choices.get(symbol, symbol)) for symbol in pattern)


def _words(rng: Random, settings: Text, language: Language, count: int) -> list[str]:
    """In one letter case."""
    plain = replace(settings, upper=0, title=0, length_weights=LINE_WORD_LENGTHS, number=settings.number / 2)
    words, roll = [draw_text(rng, plain, language) for _ in range(count)], rng.random()
    if roll < settings.upper + settings.title:
        return [word.upper() if roll < settings.upper else word.capitalize() for word in words]
    return [words[0].capitalize(), *words[1:]] if rng.random() < 0.6 else words


def _phrase(rng: Random, settings: Text, language: Language) -> str:
    return " ".join(_words(rng, settings, language, rng.choice((2, 2, 2, 3, 3, 4))))


def _line(rng: Random, settings: Text, language: Language) -> str:
    words = _words(rng, settings, language, rng.randint(4, 14))
    for _ in range(rng.choice((0, 0, 1, 2))):
        words.insert(
            rng.randint(1, len(words)), rng.choice(("a", "a", "I", "&", "-", _value(rng), _value(rng)))
        )
    if rng.random() < 0.5:  # names and new sentences
        words = [word[0].upper() + word[1:] if rng.random() < 0.2 else word for word in words]
    return " ".join(words)[:LONGEST_LINE].rstrip() + rng.choice(("", "", "."))


def _digits(rng: Random, count: int) -> str:
    """With runs of one digit, in which a decoder loses its place."""
    text = rng.choice(("", "", "00", "000"))
    while len(text) < count:
        text += rng.choice(digits) * rng.choice((1,) * 12 + (2, 2, 3, 4))
    return text[:count]


def _value(rng: Random) -> str:
    return (
        _digits(rng, rng.randint(2, 16)) if rng.random() < 0.2 else _filled(rng, rng.choice(VALUES.split()))
    )


def _field(rng: Random, settings: Text, language: Language) -> str:
    roll = rng.random()
    if roll < 0.36:
        return _value(rng)
    words = _words(rng, settings, language, rng.choice((1, 1, 1, 2, 2, 3)))
    if roll < 0.38:
        return (
            rng.choice(("{}@{}.com", "www.{}{}.org", "http://{}.net/{}")).format(words[0], words[-1]).lower()
        )
    if roll < 0.72:
        return " ".join(words) + rng.choice(("", "", "", "", ":", " :", "."))
    value = _value(rng) if rng.random() < 0.75 else _code(rng, settings, language)
    return " ".join(words) + rng.choice((" ", " ", ": ", " : ", ":", " #")) + value


def _code(rng: Random, settings: Text, language: Language) -> str:
    text = rng.choice(("",) * 12 + ("-", "#", "+"))
    is_digits = rng.random() < 0.5
    for _ in range(rng.choice((1, 2, 2, 2, 3, 3, 4))):
        if text[-1:].isalnum() and rng.random() < 0.25:
            text, is_digits = text + rng.choice(CODE_MARKS), rng.random() < 0.75
        text += (
            _digits(rng, rng.randint(1, 5))[::-1]
            if is_digits
            else _filled(rng, "A" * rng.choice((1, 1, 2, 2, 3)))
        )
        is_digits = not is_digits
    return text


def _plate(rng: Random, settings: Text, language: Language) -> str:
    return _filled(rng, rng.choice(PLATES.split()))


def _foreign(rng: Random, settings: Text, language: Language) -> str:
    """Mostly made-up words with the letter groups of German, so that a decoder does not expect English."""
    if language.own_words or rng.random() < 0.3:
        return draw_text(rng, settings, language)
    word = "".join(
        rng.choice(ONSETS.split()) * (rng.random() < 0.8)
        + rng.choice(VOWELS.split())
        + rng.choice(CODAS.split()) * (rng.random() < 0.65)
        for _ in range(rng.choice((1, 1, 1, 2, 2, 2, 3, 3, 4)))
    )
    return recase(rng, settings, language, word) + rng.choice(",,..-;:") * (
        rng.random() < settings.punctuation
    )


_FORMS: dict[Form, Callable[[Random, Text, Language], str]] = {
    "phrase": _phrase,
    "line": _line,
    "field": _field,
    "code": _code,
    "plate": _plate,
    "foreign": _foreign,
}
