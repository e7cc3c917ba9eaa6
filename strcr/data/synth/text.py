"""What a word says: dictionary words, numbers, invented names and random letters."""

from random import Random
from string import digits, punctuation

from strcr.hints import sample

from .domains import Text
from .language import Language

# 9 stands for a digit, 1 for a digit other than zero, and A for a letter.
NUMBER_PATTERNS = """
    9 9 19 19 19 19 99 199 199 199 10 100 1999 1999 2099 19999 199999 1999999999 199-9999 999-19999
    $1 $19 $1.99 $19.99 1.99 19.9 10% 19% 1,999 #19 #09-19 1:90 1/1 99/99 19th 1am 1pm 19kg 199m
    A1 1A A19 19A A199 AA19 AA-199 A1A9 AA19AAA (199) +19
"""
ENDINGS = (".", ".", ".", ",", ",", "!", "!", ":", "?", "'s", "'s", "-", ";", "...")
WRAPPINGS = ("({})", "({})", '"{}"', "'{}'", "[{}]")
ATTEMPTS = 8


def draw_text(rng: Random, settings: Text, language: Language) -> str:
    """A text that fits the charset and the maximum length."""
    if language.hints:
        return sample(language.hints, rng, language.max_length)
    if language.is_default:
        return _scene_text(rng, settings, language)[: language.max_length]
    roll = rng.random()
    if (roll := roll - settings.any_characters) < 0:
        return _any_characters(rng, settings, language)
    if (roll := roll - settings.long_text) < 0:
        length = rng.randint((language.max_length + 1) // 2, language.max_length)
        text = _fitting_text(rng, settings, language)
        while len(text) < length:
            text += " " * (" " in language.characters) + _fitting_text(rng, settings, language)
        return text[:length].rstrip()
    text = _fitting_text(rng, settings, language)
    if roll < settings.two_words:
        return language.fitted(f"{text} {_fitting_text(rng, settings, language)}") or text
    return text


def _fitting_text(rng: Random, settings: Text, language: Language) -> str:
    for _ in range(ATTEMPTS):
        if text := language.fitted(_scene_text(rng, settings, language)):
            return text
    return _any_characters(rng, settings, language)


def _any_characters(rng: Random, settings: Text, language: Language) -> str:
    return "".join(rng.choices(language.visible, k=min(_length(rng, settings), language.max_length)))


def _scene_text(rng: Random, settings: Text, language: Language) -> str:
    roll = rng.random()
    if (roll := roll - settings.number) < 0:
        return recase(rng, settings, language, _number(rng, language))
    if (roll := roll - settings.random_letters) < 0:
        alphabet = _alphabet(rng, language) + ("" if rng.random() < 0.85 else language.digits)
        word = "".join(rng.choices(alphabet, k=min(_length(rng, settings), _length(rng, settings))))
    elif (roll := roll - settings.invented_name) < 0:
        word = _invented_name(rng, settings, language)
    elif roll < settings.compound:
        word = _compound(rng, settings, language)
    else:
        word = _word(rng, language, _length(rng, settings))
    if word.endswith("σ") and "ς" in language.characters:
        word = word[:-1] + "ς"
    word = recase(rng, settings, language, word)
    return _punctuate(rng, word) if rng.random() < settings.punctuation else word


def _length(rng: Random, settings: Text) -> int:
    return rng.choices(range(1, len(settings.length_weights) + 1), settings.length_weights)[0]


def _alphabet(rng: Random, language: Language) -> str:
    """One script a word, the larger ones more often."""
    alphabets = language.alphabets
    return rng.choices(alphabets, list(map(len, alphabets)))[0] if len(alphabets) > 1 else alphabets[0]


def _word(rng: Random, language: Language, length: int) -> str:
    if language.own_words:  # they keep their own lengths
        words, weights = language.own_words
        return rng.choices(words, cum_weights=weights)[0]
    alphabet = _alphabet(rng, language)
    # Any letter stands alone on a sign, not only "a" and "I".
    if alphabet != language.english or length == 1 or length not in language.dictionary:
        return "".join(rng.choices(alphabet, k=length))
    words, weights = language.dictionary[length]
    word = rng.choices(words, cum_weights=weights)[0]
    if language.accented and rng.random() < len(language.accented) / len(alphabet):
        place = rng.randrange(length)
        return word[:place] + rng.choice(language.accented) + word[place + 1 :]
    return word


def _invented_name(rng: Random, settings: Text, language: Language) -> str:
    """Pieces of real words: pronounceable, but of no use to a decoder that memorises the dictionary."""
    length = max(_length(rng, settings), 2)
    cut = rng.randint(1, length - 1)
    head, tail = _word(rng, language, length + 1)[:cut], _word(rng, language, length + 1)[cut + 1 :]
    if language.english and {head[-1], tail[0]}.issubset("bcdfghjklmnpqrstvwxz'"):
        tail = rng.choice("aaeiou") + tail[1:]
    return " ".join((head + tail).split())  # a phrase may be cut at a space


def _compound(rng: Random, settings: Text, language: Language) -> str:
    first, second = (_word(rng, language, _length(rng, settings)) for _ in range(2))
    pattern = rng.choice(("{}{}", "{}{}", "{}-{}", "{}-{}", "{}&{}", "{}/{}", "{}.com", "www.{}{}.com"))
    return pattern.format(first, second)


def _number(rng: Random, language: Language) -> str:
    pattern = rng.choice(NUMBER_PATTERNS.split())
    choices = {"9": digits, "1": digits[1:], "A": language.letters}
    return "".join(rng.choice(choices.get(symbol, symbol)) for symbol in pattern)


def recase(rng: Random, settings: Text, language: Language, word: str) -> str:
    roll = rng.random()
    if roll >= settings.upper + settings.title:
        return word
    recased = word.upper() if roll < settings.upper else word.capitalize()
    return recased if language.characters.issuperset(recased) else word


def _punctuate(rng: Random, word: str) -> str:
    roll = rng.random()
    if roll < 0.65:
        ending = rng.choice(ENDINGS)
        return word + (ending.upper() if word.isupper() else ending)
    if roll < 0.75:
        return rng.choice(WRAPPINGS).format(word)
    if roll < 0.82 and word.isalpha():
        return ".".join(word[:3].upper()) + "."
    place = rng.randint(0, len(word))
    return word[:place] + rng.choice(punctuation) + word[place:]
