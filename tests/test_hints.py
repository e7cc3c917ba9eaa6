import re
from collections import Counter
from itertools import product
from pathlib import Path
from random import Random

import pytest

from strcr.charset import Charset
from strcr.errors import StrcrError
from strcr.hints import compile_hints, sample
from strcr.portable.automaton import Automaton

MODEL = Charset("abB1٣é -", 25)
TEXTS = ["".join(text) for length in range(5) for text in product("abB1é", repeat=length)]


def accepted(automaton: Automaton, texts: list[str] = TEXTS) -> set[str]:
    return {text for text in texts if automaton.accepts(map(MODEL.symbols.index, text))}


def random_pattern(random: Random, depth: int = 3) -> str:
    if not depth:
        return random.choice(["a", "b", "z", "", ".", r"\d", r"\w", "[^a]", r"[^\W\d]", "(?i:b)", r"\xe9"])
    left, right = random_pattern(random, depth - 1), random_pattern(random, depth - 1)
    repeat = random.choice(["*", "+", "?", "*?", "{2}", "{0}", "{,2}", "{2,}", "{1,3}"])
    return random.choice([left + right, f"({left}|{right})", f"({left}){repeat}", f"({left}){repeat}{right}"])


@pytest.mark.parametrize("seed", range(60))
def test_patterns_agree_with_re(seed: int) -> None:
    pattern = f"^{random_pattern(Random(seed))}$|^B1$"
    automaton = compile_hints(MODEL, pattern=pattern)
    assert accepted(automaton) == {text for text in TEXTS if re.fullmatch(pattern, text, re.ASCII)}
    text = sample(automaton, Random(seed), 6)
    assert 0 < len(text) <= 6 and re.fullmatch(pattern, text, re.ASCII)


def test_hints_intersect() -> None:
    words = Random(0).sample(TEXTS[1:], 300)
    assert compile_hints(MODEL) is None
    assert accepted(compile_hints(MODEL, lexicon=iter(words))) == set(words)
    assert accepted(compile_hints(MODEL, "a1z")) == {text for text in TEXTS if set(text) <= set("a1")}
    assert accepted(compile_hints(MODEL, "a1", "a.")) == {"aa", "a1"}
    assert accepted(compile_hints(MODEL, "a1", "a.", ["a1", "ab", "11"])) == {"a1"}
    assert accepted(compile_hints(MODEL, pattern=r"\d"), ["1", "٣"]) == {"1"}


def test_lexicon_as_people_save_it(tmp_path: Path) -> None:
    path = tmp_path / "words.txt"
    path.write_bytes("\ufeffab\r\n\r\n be\u0301 \r\na 1\r\nbb\t7\r\nzoo".encode())
    words = {"ab", "bé", "a 1", "bb"}
    assert accepted(compile_hints(MODEL, lexicon=str(path)), [*TEXTS, "a 1"]) == words


@pytest.mark.parametrize(
    ("hints", "cause"),
    [
        ({"pattern": "(a"}, "not a regular expression"),
        ({"pattern": r"(a)\1"}, "backreference"),
        ({"pattern": "(?=a)."}, "lookahead"),
        ({"pattern": "a^b"}, "anchor"),
        ({"pattern": "az"}, "matches no text"),
        ({"pattern": ""}, "matches no text"),
        ({"pattern": ".*a.{30}"}, "5,000 states"),
        ({"pattern": "(a{999}){999}"}, "1,000 characters"),
        ({"charset": "xyz"}, "none of the characters"),
        ({"lexicon": []}, "no entries"),
        ({"lexicon": ["zoo"]}, "can be spelled"),
        ({"lexicon": ["a"], "pattern": "b"}, "matches the pattern"),
        ({"lexicon": "absent.txt"}, "cannot be read"),
    ],
)
def test_refusals_name_the_cause(hints: dict, cause: str) -> None:
    with pytest.raises(StrcrError, match=cause):
        compile_hints(MODEL, **hints)


def test_samples_are_spread_sensibly() -> None:
    random = Random(0)
    lexicon = compile_hints(MODEL, lexicon=["1", "aa", "ab", "aB", "abba"])
    counts = Counter(sample(lexicon, random, 25) for _ in range(1000))
    assert len(counts) == 5 and min(counts.values()) > 150
    for pattern in (r"\w+1", "[ab]*", "(a|bb)+"):
        automaton = compile_hints(MODEL, pattern=pattern)
        assert 4 < sum(len(sample(automaton, random, 100)) for _ in range(200)) / 200 < 10
    with pytest.raises(StrcrError, match="max_length=3"):
        sample(compile_hints(MODEL, pattern="a{4}"), random, 3)
