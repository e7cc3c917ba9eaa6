"""What a word says: dictionary words, numbers, invented names and random letters."""

from functools import cache
from itertools import accumulate
from random import Random
from string import ascii_lowercase, digits, punctuation

from .common import ASSETS
from .domains import Text

MAX_LENGTH = 25

# 9 stands for a digit, 1 for a digit other than zero, and A for a letter.
NUMBER_PATTERNS = """
    9 9 19 19 19 19 99 199 199 199 10 100 1999 1999 2099 19999 199999 1999999999 199-9999 999-19999
    $1 $19 $1.99 $19.99 1.99 19.9 10% 19% 1,999 #19 #09-19 1:90 1/1 99/99 19th 1am 1pm 19kg 199m
    A1 1A A19 19A A199 AA19 AA-199 A1A9 AA19AAA (199) +19
"""
ENDINGS = (".", ".", ".", ",", ",", "!", "!", ":", "?", "'s", "'s", "-", ";", "...")
WRAPPINGS = ("({})", "({})", '"{}"', "'{}'", "[{}]")


@cache
def dictionary(frequency_power: float) -> dict[int, tuple[list[str], list[float]]]:
    """For each length, its words and their cumulative weights."""
    groups: dict[int, tuple[list[str], list[float]]] = {}
    fields = (ASSETS / "words.txt").read_text(encoding="utf-8-sig").split()
    for word, frequency in zip(fields[::2], fields[1::2], strict=True):
        words, weights = groups.setdefault(len(word), ([], []))
        words.append(word)
        weights.append(int(frequency) ** frequency_power)
    return {length: (words, list(accumulate(weights))) for length, (words, weights) in groups.items()}


def draw_text(rng: Random, settings: Text) -> str:
    roll = rng.random()
    if (roll := roll - settings.number) < 0:
        return _recase(rng, settings, _number(rng))
    if (roll := roll - settings.random_letters) < 0:
        alphabet = ascii_lowercase if rng.random() < 0.85 else ascii_lowercase + digits
        word = "".join(rng.choices(alphabet, k=min(_length(rng, settings), _length(rng, settings))))
    elif (roll := roll - settings.invented_name) < 0:
        word = _invented_name(rng, settings)
    elif roll < settings.compound:
        word = _compound(rng, settings)
    else:
        word = _word(rng, settings, _length(rng, settings))
    word = _recase(rng, settings, word)
    if rng.random() < settings.punctuation:
        word = _punctuate(rng, word)
    return word[:MAX_LENGTH]


def _length(rng: Random, settings: Text) -> int:
    return rng.choices(range(1, len(settings.length_weights) + 1), settings.length_weights)[0]


def _word(rng: Random, settings: Text, length: int) -> str:
    groups = dictionary(settings.frequency_power)
    if length == 1 or length not in groups:  # any letter stands alone on a sign, not only "a" and "I"
        return "".join(rng.choices(ascii_lowercase, k=length))
    words, weights = groups[length]
    return rng.choices(words, cum_weights=weights)[0]


def _invented_name(rng: Random, settings: Text) -> str:
    """Pieces of real words: pronounceable, but of no use to a decoder that memorises the dictionary."""
    length = max(_length(rng, settings), 2)
    cut = rng.randint(1, length - 1)
    head, tail = _word(rng, settings, length + 1)[:cut], _word(rng, settings, length + 1)[cut + 1 :]
    if head[-1] not in "aeiouy" and tail[0] not in "aeiouy":
        tail = rng.choice("aaeiou") + tail[1:]
    return head + tail


def _compound(rng: Random, settings: Text) -> str:
    first, second = (_word(rng, settings, _length(rng, settings)) for _ in range(2))
    pattern = rng.choice(("{}{}", "{}{}", "{}-{}", "{}-{}", "{}&{}", "{}/{}", "{}.com", "www.{}{}.com"))
    return pattern.format(first, second)


def _number(rng: Random) -> str:
    pattern = rng.choice(NUMBER_PATTERNS.split())
    choices = {"9": digits, "1": digits[1:], "A": ascii_lowercase}
    return "".join(rng.choice(choices.get(symbol, symbol)) for symbol in pattern)


def _recase(rng: Random, settings: Text, word: str) -> str:
    roll = rng.random()
    if roll < settings.upper:
        return word.upper()
    return word.capitalize() if roll < settings.upper + settings.title else word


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
