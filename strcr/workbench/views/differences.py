"""What sets two runs apart, in words: settings, start model, teacher, data and code."""

from strcr.methods import METHODS
from strcr.own_code import is_label
from strcr.run_list import as_typed
from strcr.training.probe import same_code
from strcr.training.run import Run

Differences = dict[str, tuple[str, str]]

_GENERATOR = ("rendered_words", "fonts", "words", "backgrounds")
_SIZE = ("image_size", "keep_shape")
# A run knows these by content. Each has its title, and the settings that say where it came from.
_INPUTS = {
    "start": ("start_from", ("start_from",)),
    "teacher": ("teacher", ("teacher",)),
    "lexicon": ("lexicon", ("lexicon",)),
    "labeled": ("labeled crops", ("data", *_GENERATOR)),
    "rendered": ("mixed-in words", _GENERATOR),
    "validation": ("validation crops", ("data", "simulated_words")),
    "unlabeled": ("unlabeled crops", ("data", "simulated_words")),
}


def traits(run: Run) -> dict[str, object]:
    """All that affects the run, but for its code. A supervised run has nothing of the unlabeled branch."""
    unused = () if run.config.consistency else ("teacher", "unlabeled")
    inputs = {role: run.manifest["data"].get(role) for role in _INPUTS if role not in unused}
    settings = run.config.effective_settings()
    del settings["consistency"]  # the method says it
    return inputs | settings


def said_by_method(run: Run) -> set[str]:
    return set(METHODS.get(run.config.method or "", ()))


def differences(first: Run, second: Run) -> Differences:
    """Each run's side of every trait that both have, and in which they differ."""
    ours, theirs = traits(first), traits(second)
    found: Differences = {}
    for trait in ours:
        if theirs.get(trait, ours[trait]) != ours[trait]:
            found |= in_words(trait, first, second)
    return found | ({"code": ("one version", "another version")} if differ_in_code(first, second) else {})


def in_words(trait: str, first: Run, second: Run) -> Differences:
    """Of a trait in which they differ."""
    title, sources = _INPUTS.get(trait, (trait, (trait,)))
    if title in sources:
        ours, theirs = _value(first, title), _value(second, title)
        return {title: (ours, f"{theirs} (another version)" if ours == theirs else theirs)}
    if not all(trait in run.manifest["data"] for run in (first, second)):
        return {title: ("some", "none") if trait in first.manifest["data"] else ("none", "some")}
    unused = () if first.simulated and second.simulated else ("simulated_words",)
    named = {name: (_value(first, name), _value(second, name)) for name in sources if name not in unused}
    # Crops are known by their resized pixels, so at two sizes nothing tells whether they are the same.
    is_same_size = all(getattr(first.config, name) == getattr(second.config, name) for name in _SIZE)
    unnamed = {title: ("one set", "other")} if is_same_size else {}
    return {name: pair for name, pair in named.items() if pair[0] != pair[1]} or unnamed


def differ_in_code(first: Run, second: Run) -> bool:
    """The probe depends on the settings too, so it tells only where they agree."""
    ours, theirs = (run.manifest.get("probe") for run in (first, second))
    is_alike = first.manifest["identity"] == second.manifest["identity"]
    return bool(is_alike and ours and theirs and not same_code(ours, theirs))


def _value(run: Run, name: str) -> str:
    value = run.config.shown(name)
    if name == "data":
        return str(value or "simulated")
    return str(value).partition("@")[0] if is_label(value) else as_typed(value) or "none"
