"""A data folder: unlabeled/, test/NAME/, and optionally validation/ and labeled/."""

import difflib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from strcr.config import Config
from strcr.data.cache import CachedSet
from strcr.data.crops import CropSet
from strcr.data.lmdb_set import LmdbSet
from strcr.data.rendered import RenderedSet
from strcr.errors import StrcrError

ROLES = ("labeled", "unlabeled", "validation", "test")
OTHER_NAMES = {"train": "labeled", "training": "labeled", "dev": "validation"}
SIMULATED, POOLED = "simulated", "pooled"


class Data:
    """The sets of a config. Opening checks the folder; a set is decoded or rendered when first used."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._sources: dict[str, CropSet] = {"labeled": RenderedSet("synthetic", 0, config.rendered_words)}
        self._tests: dict[str, CropSet] = {}
        self.simulated = config.data is None
        if config.data is None:
            self._sources["unlabeled"] = RenderedSet("simulated", 1, config.simulated_words)
            self._sources["validation"] = RenderedSet("simulated", 2, config.simulated_words // 20)
            self._tests[SIMULATED] = RenderedSet("simulated", 3, config.simulated_words // 4)
        else:
            self._open(Path(config.data).expanduser())

    def _open(self, root: Path) -> None:
        folders = _roles_in(root)
        for role in ("test", "unlabeled") if self._config.consistency else ("test",):
            if role not in folders:
                raise StrcrError(f"{root} has no {role}/. A data folder holds unlabeled/ and test/NAME/.")
        tests = named_sets(folders.pop("test"))
        self._tests.update(tests)
        tested = {file: name for name, test in tests.items() for file in test.part_hashes}
        for role, folder in folders.items():
            self._sources[role] = source = LmdbSet(folder)
            if role == "validation":
                source.require_labels()
            if shared := tested.keys() & source.part_hashes:
                raise StrcrError(
                    f"{folder} holds the test set {tested[shared.pop()]}, whose score it would spoil."
                )

    @cached_property
    def labeled(self) -> CropSet:
        return self._prepare("labeled")

    @cached_property
    def unlabeled(self) -> CropSet:
        return self._prepare("unlabeled")

    @cached_property
    def validation(self) -> CropSet | None:
        return self._prepare("validation") if "validation" in self._sources else None

    @cached_property
    def tests(self) -> dict[str, CropSet]:
        if self.simulated:
            return {SIMULATED: CachedSet(self._tests[SIMULATED], "simulated test words")}
        return self._tests

    def inventory(self) -> list[tuple[str, int, str]]:
        """Each set's name, size and origin, without decoding or rendering any."""
        sources = self._sources | {f"test/{name}": test for name, test in self._tests.items()}
        return [(name, len(source), str(source)) for name, source in sources.items()]

    def training_fingerprints(self, consistency: bool) -> dict[str, str]:
        """Of the sets that can affect the weights. Test sets are not among them."""
        used = {"labeled": self.labeled, "validation": self.validation}
        if consistency:
            used["unlabeled"] = self.unlabeled
        return {role: crop_set.fingerprint for role, crop_set in used.items() if crop_set}

    def _prepare(self, role: str) -> CropSet:
        source = self._sources[role]
        if isinstance(source, RenderedSet):
            return CachedSet(source, f"{source.domain} {role} words")
        return CachedSet(source, f"{role} crops") if len(source) <= self._config.cache_crops else source


def named_sets(folder: Path) -> dict[str, LmdbSet]:
    """Labeled sets to score: the folder itself if it is an LMDB, otherwise one for each subfolder."""
    whole = LmdbSet(folder)
    is_one = (whole.folder / "data.mdb").exists()
    sets = (
        {whole.folder.absolute().name: whole}
        if is_one
        else {child.name: LmdbSet(child) for child in _subfolders(folder)}
    )
    if POOLED in sets:
        raise StrcrError(f"Rename {sets[POOLED].folder}: tables use '{POOLED}' for all sets together.")
    return {name: crop_set.require_labels() for name, crop_set in sets.items()}


def sets_to_score(paths: Iterable[Path]) -> dict[str, LmdbSet]:
    """The sets at or below each path. A data folder stands for its test sets."""
    found: dict[Path, tuple[str, LmdbSet]] = {}
    for path in paths:
        roles = {child.name.lower(): child for child in _subfolders(path)} if path.is_dir() else {}
        folder = roles["test"] if "test" in roles and len(roles.keys() & ROLES) > 1 else path
        found |= {test.folder.resolve(): (name, test) for name, test in named_sets(folder).items()}
    uses = Counter(name for name, _ in found.values())
    return {name if uses[name] == 1 else str(test.folder): test for name, test in found.values()}


def _subfolders(folder: Path) -> list[Path]:
    return sorted(
        child for child in folder.iterdir() if child.is_dir() and not child.name.startswith((".", "__"))
    )


def _roles_in(root: Path) -> dict[str, Path]:
    if not root.is_dir():
        raise StrcrError(f"There is no data folder at {root.absolute()}.")
    children = {child.name.lower(): child for child in _subfolders(root)}
    # A misnamed optional set would otherwise be ignored in silence.
    for name in sorted(children.keys() - set(ROLES)):
        meant = [role for role in ROLES if role.startswith(name)] or difflib.get_close_matches(
            name, ROLES, 1, 0.7
        )
        meant = [OTHER_NAMES[name]] if name in OTHER_NAMES else meant
        if meant and meant[0] not in children:
            raise StrcrError(f"{children[name]} would not be used. Rename it to {meant[0]}, or move it out.")
    return {role: children[role] for role in ROLES if role in children}
