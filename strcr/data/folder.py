"""A data folder: unlabeled/, and optionally test/NAME/, validation/ and labeled/."""

import logging
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from strcr.config import PAPER_SIZE, Config
from strcr.data.cache import CachedSet
from strcr.data.cache_folders import Origin, remove_superseded
from strcr.data.crops import CropSet
from strcr.data.leaks import LeakGuard
from strcr.data.listed_set import ListedSet
from strcr.data.rendered import RenderedSet
from strcr.data.roles import roles_in, scored_sources, tested_part
from strcr.data.stored import StoredSet, has_labels, is_answers, open_set
from strcr.errors import StrcrError
from strcr.storage import located

SIMULATED, POOLED = "simulated", "pooled"

log = logging.getLogger(__name__)


class Data:
    """The sets of a config. Opening checks the folder; a set is decoded or rendered when first used."""

    def __init__(self, config: Config) -> None:
        self._config = config
        words = RenderedSet("synthetic", 0, config.rendered_words, config)
        self._sources: dict[str, RenderedSet | StoredSet] = {"labeled": words}
        self._tests: dict[str, CropSet] = {}
        self.simulated, self.keep_shape = config.data is None, config.keep_shape
        if config.data is None:
            count = config.simulated_words
            self._sources["unlabeled"] = RenderedSet("simulated", 1, count, config)
            self._sources["validation"] = RenderedSet("simulated", 2, count // 20, config)
            self._tests[SIMULATED] = RenderedSet("simulated", 3, count // 4, config)
        else:
            self._open(located(config.data))
        self.labeled_is_rendered = self._sources["labeled"] is words
        self.trains_on_labels = config.needs_labels or not self.labeled_is_rendered
        self._guard = LeakGuard(self._tests, PAPER_SIZE if config.keep_shape else config.image_size)
        has_few = not self.labeled_is_rendered and len(self._sources["labeled"]) < config.few_labels
        if config.rendered_share or has_few:
            if self.labeled_is_rendered:
                raise StrcrError(
                    "rendered_share mixes rendered words with the crops of labeled/, and the data has no "
                    "labeled/. Add it, or leave rendered_share out: all labeled words are then rendered."
                )
            self._sources["rendered"] = words
        if (config.fonts or config.words or config.backgrounds) and words not in self._sources.values():
            raise StrcrError(
                "labeled/ replaces the rendered words, so fonts, words and backgrounds would not be used. "
                "To mix the two, set rendered_share, such as 0.75."
            )

    def _open(self, root: Path) -> None:
        if not root.exists():
            raise StrcrError(f"There is no data folder at {root.absolute()}.")
        paths = roles_in(root)
        if not paths:
            paths = {"unlabeled": root}
            if has_labels(root):
                log.warning(
                    "The labels of %s are not used: a single source is the unlabeled set. "
                    "To train on them, make it the labeled/ of a data folder.",
                    root,
                )
        if self._config.consistency and "unlabeled" not in paths:
            raise StrcrError(f"{root} has no unlabeled/. Put crops there, or set consistency=false.")
        tests = named_sets(paths.pop("test")) if "test" in paths else {}
        self._tests.update(tests)
        tested = {part: name for name, test in tests.items() for part in test.part_hashes}
        for role, path in paths.items():
            self._sources[role] = source = open_set(path, labeled=role != "unlabeled")
            if role == "validation":
                source.require_labels()
            if tested and (shared := tested.keys() & source.part_hashes):
                raise StrcrError(
                    f"{path} holds the test set {tested[shared.pop()]}, whose score it would spoil."
                )

    @cached_property
    def labeled(self) -> CropSet:
        return self._prepare("labeled")

    @cached_property
    def rendered(self) -> CropSet | None:
        """Words to mix with the crops of labeled/."""
        return self._prepare("rendered") if "rendered" in self._sources else None

    @cached_property
    def unlabeled(self) -> CropSet:
        return self._prepare("unlabeled")

    @property
    def unlabeled_source(self) -> RenderedSet | StoredSet:
        """The unlabeled crops as they came, for a teacher of any input size. Test crops are still there."""
        return self._sources["unlabeled"]

    @cached_property
    def validation(self) -> CropSet | None:
        return self._prepare("validation") if "validation" in self._sources else None

    @cached_property
    def tests(self) -> dict[str, CropSet]:
        if self.simulated and not self._config.keep_shape:
            words = CachedSet(self._tests[SIMULATED], "simulated test words", self._config.image_size)
            return {SIMULATED: words}
        return self._tests

    def inventory(self) -> list[tuple[str, int, str]]:
        """Each set's name, size and origin, without decoding or rendering any."""
        sources = self._sources | {f"test/{name}": test for name, test in self._tests.items()}
        unused = None if self.trains_on_labels else "labeled"
        return [(name, len(source), str(source)) for name, source in sources.items() if name != unused]

    def training_fingerprints(self, consistency: bool, whole: bool = False) -> dict[str, str]:
        """Of the sets that can affect the weights. With `whole`, large LMDBs are not just sampled."""
        labeled = self.labeled if self.trains_on_labels or not consistency else None
        used = {"labeled": labeled, "validation": self.validation, "rendered": self.rendered}
        if consistency:
            used["unlabeled"] = self.unlabeled
        fingerprints = {role: crops.fingerprint for role, crops in used.items() if crops}
        for role, source in self._sources.items():
            if whole and isinstance(source, StoredSet) and fingerprints.get(role) == source.fingerprint:
                fingerprints[role] = source.unsampled().fingerprint
        return fingerprints

    def _prepare(self, role: str) -> CropSet:
        source, size = self._sources[role], self._config.image_size
        caches = not self._config.keep_shape  # a cache holds crops of one size
        if isinstance(source, RenderedSet):
            return CachedSet(source, f"{source.domain} {role} words", size) if caches else source
        crops: CropSet = source
        if caches and len(source) <= self._config.cache_crops:
            crops = CachedSet(source, f"{role} crops", size)
        elif caches:  # it may have outgrown a cache
            remove_superseded(Origin.of(source, f"{role} crops"))
        if not self._tests:
            return crops
        if role == "validation":
            return self._guard.for_validation(crops, source.path)
        sampled = [name for name, test in self._tests.items() if role == "unlabeled" and is_answers(test)]
        return self._guard.for_training(crops, source.path, sampled)


def find_test_sets(path: Path) -> dict[str, StoredSet]:
    """The source itself, or one set for each subfolder and label file."""
    sources, others = scored_sources(path)
    sets = {name: open_set(source) for name, source in sources.items()}
    listed = [test for test in sets.values() if isinstance(test, ListedSet)]
    # A folder that no label file draws on is a set that has lost its labels.
    lost = [at for at in others if not any(test.has_images_in(at) for test in listed)]
    return sets | {at.name: open_set(at) for at in lost}


def named_sets(path: Path) -> dict[str, StoredSet]:
    """The test sets at `path`, checked for what would make a score untrue."""
    sets = find_test_sets(path)
    if POOLED in sets:
        raise StrcrError(f"Rename {sets[POOLED].path}: tables use '{POOLED}' for all sets together.")
    return {name: crop_set.require_labels().unsampled() for name, crop_set in sets.items()}


def sets_to_score(paths: Iterable[Path]) -> dict[str, StoredSet]:
    """The sets at or below each path. A data folder stands for its test sets."""
    found: dict[Path, tuple[str, StoredSet]] = {}
    for path in paths:
        sets = named_sets(tested_part(path))
        found |= {test.path.resolve(): (name, test) for name, test in sets.items()}
    uses = Counter(name for name, _ in found.values())
    return {name if uses[name] == 1 else str(test.path): test for name, test in found.values()}
