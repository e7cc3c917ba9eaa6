import re
from itertools import groupby, product

import numpy as np
import pytest

from strcr.charset import FIRST_CHARACTER, Charset
from strcr.hints import compile_hints
from strcr.portable.ctc_search import BLANK, best_fit

PLATES = Charset("01OABab -·中", 25)


def emissions(*columns: str | dict[str, float]) -> np.ndarray:
    """An underscore is the blank."""
    probabilities = np.full((len(columns), len(PLATES)), 1e-9, np.float32)
    for row, column in zip(probabilities, columns, strict=True):
        for symbol, probability in ({column: 1.0} if isinstance(column, str) else column).items():
            row[BLANK if symbol == "_" else PLATES.symbols.index(symbol)] = probability
    return np.log(probabilities)


@pytest.mark.parametrize("pattern", ["[a-d]{3}", "aab?", "(ab|c)+d", ".*a", "a{4}", "[a-d]{5}", "d?"])
def test_agrees_with_brute_force(pattern: str) -> None:
    model = Charset("abcd", 25)
    classes = [BLANK, *range(FIRST_CHARACTER, len(model))]
    paths = np.array(list(product(classes, repeat=5)))
    texts = ["".join(model.symbols[token] for token, _ in groupby(path) if token) for path in paths]
    fits = np.array([bool(re.fullmatch(pattern, text)) for text in texts])
    automaton = compile_hints(model, pattern=pattern)
    for seed in range(20):
        log_probabilities = np.full((5, len(model)), -np.inf)
        log_probabilities[:, classes] = np.log(np.random.default_rng(seed).dirichlet([0.4] * 5, 5))
        scores = log_probabilities[np.arange(5), paths].sum(1)
        fit = best_fit(log_probabilities, automaton)
        if not fits.any():
            assert fit is None
            continue
        best = np.where(fits, scores, -np.inf).argmax()
        assert (fit.text, fit.log_ratio) == (texts[best], pytest.approx(scores[best] - scores.max()))


def test_separators_and_case_cost_nothing() -> None:
    fit = best_fit(emissions(*"1 1-a·B_"), compile_hints(PLATES, pattern=r"\d\d[A-Z]+"))
    assert (fit.text, fit.columns, fit.log_ratio) == ("11AB", [0, 2, 4, 6], 0)
    assert best_fit(emissions(*"A-b"), compile_hints(PLATES, "ab-")).text == "a-b"


def test_a_forced_character_shows_in_its_probability_and_the_ratio() -> None:
    automaton = compile_hints(PLATES, pattern=r"\d\d")
    fit = best_fit(emissions({"O": 0.8, "0": 0.2}, "_", {"1": 0.6, "_": 0.4}, "1"), automaton)
    assert (fit.text, fit.columns) == ("01", [0, 3])
    assert [*fit.probabilities, fit.log_ratio] == pytest.approx([0.2, 1, np.log(0.25)])
    assert best_fit(emissions(*"01中"), automaton).log_ratio < -15
    assert best_fit(emissions("0"), automaton) is None
