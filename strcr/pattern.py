"""From a regular expression to the edges of a deterministic automaton.

Python parses it, so the syntax is that of `re`. automata-lib, whose own syntax differs, gets it rewritten
with one symbol for each group of characters that the pattern does not tell apart.
"""

import re
from importlib import import_module
from typing import Any

from strcr.errors import StrcrError

MAX_POSITIONS = 1000  # characters and sets, with repeats written out
MAX_STATES = 5000
FIRST_SYMBOL = 0xF0000  # private use, so never an operator
UNSUPPORTED = {
    "AT": "an anchor inside the text, or \\b",
    "ASSERT": "a lookahead or lookbehind",
    "ASSERT_NOT": "a lookahead or lookbehind",
    "GROUPREF": "a backreference",
    "GROUPREF_EXISTS": "a conditional group",
}
_parser, _compiler = import_module("re._parser"), import_module("re._compiler")


def checked(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern, re.ASCII)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise StrcrError(f"The pattern '{pattern}' is not a regular expression: {error}.") from None


def pattern_edges(pattern: str, characters: str) -> tuple[dict[str, int], list[dict[int, int]], list[int]]:
    """Each character's group, each state's edges, and the accepting states."""
    from automata.fa.nfa import NFA

    rewriter = _Rewriter(pattern, characters)
    flags = checked(pattern).flags
    template, _ = rewriter.sequence(_parser.parse(pattern, re.ASCII), flags, at_start=True, at_end=True)
    signatures: dict[tuple[bool, ...], int] = {}
    groups = {
        character: signatures.setdefault(tuple(character in each for each in rewriter.sets), len(signatures))
        for character in characters
    }
    symbols = [chr(FIRST_SYMBOL + group) for group in range(len(signatures) + 1)]
    # The last symbol has no characters: it stands for a set that the charset leaves empty.
    unions = [
        "|".join(symbols[group] for signature, group in signatures.items() if signature[index]) or symbols[-1]
        for index in range(len(rewriter.sets))
    ]
    nfa = NFA.from_regex(template.format(*unions), input_symbols=set(symbols)).eliminate_lambda()
    return groups, *_determinized(nfa, symbols[:-1], pattern)


def _determinized(nfa: Any, symbols: list[str], pattern: str) -> tuple[list[dict[int, int]], list[int]]:
    """The library's subset construction has no limit, and `.*a.{30}` would take a billion states."""
    subsets = [frozenset([nfa.initial_state])]
    states = {subsets[0]: 0}
    edges: list[dict[int, int]] = []
    for subset in subsets:
        rows = [nfa.transitions.get(member, {}) for member in subset]
        edges.append({})
        for group, symbol in enumerate(symbols):
            if target := frozenset().union(*(row.get(symbol, ()) for row in rows)):
                if target not in states:
                    states[target] = len(subsets)
                    subsets.append(target)
                edges[-1][group] = states[target]
        if len(subsets) > MAX_STATES:
            raise StrcrError(f"The pattern '{pattern}' needs over {MAX_STATES:,} states. Simplify it.")
    return edges, [state for subset, state in states.items() if subset & nfa.final_states]


class _Rewriter:
    """Makes a format string with a field for each set of characters, and counts its positions."""

    def __init__(self, pattern: str, characters: str) -> None:
        self.pattern = pattern
        self.characters = characters
        self.sets: dict[frozenset[str], int] = {}

    def sequence(self, nodes: Any, flags: int, at_start: bool, at_end: bool) -> tuple[str, int]:
        parts = [
            self._node(node, flags, at_start and index == 0, at_end and index == len(nodes) - 1)
            for index, node in enumerate(nodes)
        ]
        return self._joined("", parts)

    def _node(self, node: Any, flags: int, at_start: bool, at_end: bool) -> tuple[str, int]:
        kind, value = str(node[0]), node[1]
        if kind in ("LITERAL", "NOT_LITERAL", "IN", "ANY"):
            matcher = _compiler.compile(_parser.SubPattern(_parser.State(), [node]), flags)
            index = self.sets.setdefault(frozenset(matcher.findall(self.characters)), len(self.sets))
            return f"({{{index}}})", 1
        if kind == "SUBPATTERN":
            _, added, removed, inner = value
            return self.sequence(inner, (flags | added) & ~removed, at_start, at_end)
        if kind == "BRANCH":
            return self._joined("|", [self.sequence(inner, flags, at_start, at_end) for inner in value[1]])
        if kind in ("MAX_REPEAT", "MIN_REPEAT"):
            least, most, inner = value
            text, positions = self.sequence(inner, flags, False, False)
            if most == _parser.MAXREPEAT:
                return f"({text}{{{{{least},}}}})", positions * max(least, 1)
            return (f"({text}{{{{{least},{most}}}}})", positions * most) if most else ("()", 1)
        if kind == "AT" and ((at_start and "BEGINNING" in str(value)) or (at_end and "END" in str(value))):
            return "()", 1
        feature = UNSUPPORTED.get(kind, kind.lower().replace("_", " "))
        raise StrcrError(f"The pattern '{self.pattern}' uses what hints do not support: {feature}.")

    def _joined(self, operator: str, parts: list[tuple[str, int]]) -> tuple[str, int]:
        positions = max(1, sum(count for _, count in parts))
        if positions > MAX_POSITIONS:
            raise StrcrError(
                f"The pattern '{self.pattern}' is over {MAX_POSITIONS:,} characters long with its repeats "
                "written out. Use * or + for long repeats, and a lexicon for a list of words."
            )
        return f"({operator.join(text for text, _ in parts)})", positions
