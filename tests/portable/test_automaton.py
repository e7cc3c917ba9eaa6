from strcr.charset import Charset
from strcr.hints import compile_hints
from strcr.portable.automaton import START_STATE, Automaton


def test_masks_leave_room_to_finish_also_after_json() -> None:
    model = Charset("abc", 25)
    a, b, c = map(model.symbols.index, "abc")
    automaton = Automaton.from_json(compile_hints(model, pattern="a|bcc|cz").to_json())
    assert automaton.allowed(START_STATE).nonzero()[0].tolist() == [a, b]
    assert automaton.allowed(START_STATE, steps_left=2).nonzero()[0].tolist() == [a]
    assert automaton.distances[automaton.next_state(START_STATE, b)] == 2
    assert automaton.next_state(START_STATE, c) is None
    assert automaton.accepts([b, c, c]) and not automaton.accepts([b, c])


def test_large_charsets_and_lexicons_stay_small() -> None:
    model = Charset("0123456789" + "".join(map(chr, range(0x4E00, 0x4E00 + 18_700))), 25)
    assert len(compile_hints(model, pattern=".*").edge_targets) <= 2
    assert len(compile_hints(model, lexicon=map(str, range(1000, 10_000))).distances) == 5
