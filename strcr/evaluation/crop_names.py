"""Which test crop a name in a file of readings stands for."""

import filecmp
import functools
import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from strcr.data.image_files import find_lmdbs
from strcr.data.listed_set import ListedSet
from strcr.data.lmdb_set import LmdbSet
from strcr.data.stored_set import StoredSet
from strcr.errors import StrcrError

_NUMBERED = re.compile(r"(.+?)(?:/data\.mdb|/)?#([0-9]{1,18})")


class CropNames:
    """A crop's address is its image's absolute path or, inside an LMDB or parquet file, FILE#NUMBER."""

    def __init__(self, sets: Mapping[str, StoredSet]) -> None:
        self._in_store = functools.cache(_addresses_in)
        self.addresses: list[str] = []  # of all crops, in order
        self._by_ending: defaultdict[str, set[str]] = defaultdict(set)
        self._has_numbers = False
        for crops in sets.values():
            for index in range(len(crops)):
                if isinstance(crops, LmdbSet):
                    address = self._in_store(str(crops.path))[index]
                    endings = [str(index + 1)]
                elif isinstance(crops, ListedSet) and (file := crops.file_of(index)):
                    address = _absolute(file)
                    endings = [Path(address).stem]
                else:
                    address, endings = f"{_absolute(str(crops.path))}#{index + 1}", [str(index + 1)]
                self._has_numbers |= bool(_NUMBERED.fullmatch(address))
                self.addresses.append(address)
                for ending in (*endings, Path(address).name):
                    self._by_ending[ending].add(address)
        self._known = set(self.addresses)

    def may_know(self, name: str) -> bool:
        return bool(_NUMBERED.fullmatch(name)) or _parts(name)[0] in self._by_ending

    def find(self, name: str) -> tuple[str, int] | None:
        """The address that shares the longest ending with the name, and the number of parts shared."""
        if name == "0" and self._has_numbers and name not in self._by_ending:
            raise StrcrError("it has a crop 0, but crops are numbered from 1. Add 1 to every number.")
        here = self._address_here(name := name.replace("\\", "/"))
        if here in self._known:
            return here, len(_parts(here))
        parts = _parts(here if "#" in name else name)
        shared = {address: _shared(parts, address) for address in self._by_ending.get(parts[0], ())}
        most = max(shared.values(), default=0)
        best = sorted(address for address, count in shared.items() if count == most)
        if most < len(_parts(name)):  # other folders: the same crops as they were elsewhere, or other crops
            best = [address for address in best if not _is_other_file(here, address)]
        if len(best) > 1:
            raise StrcrError(f"{name!r} could be {best[0]} or {best[1]}. Write more of each path.")
        return (best[0], most) if best else None

    def _address_here(self, name: str) -> str:
        if not (numbered := _NUMBERED.fullmatch(name)):
            return _absolute(name)
        addresses, number = self._in_store(numbered[1]), int(numbered[2])
        return addresses[number - 1] if 0 < number <= len(addresses) else f"{_absolute(numbered[1])}#{number}"


def _addresses_in(path: str) -> list[str]:
    """`strcr read` numbers the crops of all LMDBs below a folder in one sequence."""
    stores = sorted(map(Path.absolute, find_lmdbs(Path(path)))) if os.path.isdir(path) else []  # noqa: PTH112
    sizes = {_absolute(str(store)): len(LmdbSet(store)) for store in stores}
    return [f"{store}#{number}" for store, size in sizes.items() for number in range(1, size + 1)]


def _absolute(path: str) -> str:
    return unicodedata.normalize("NFC", os.path.abspath(path).replace("\\", "/"))  # noqa: PTH100 - keeps links


def _parts(name: str) -> list[str]:
    """The last one first."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return [part for part in reversed(parts) if part not in ("", ".")] or [""]


def _shared(parts: list[str], address: str) -> int:
    agreeing = map(str.__eq__, parts[1:], _parts(address)[1:])
    return 1 + sum(itertools.takewhile(bool, agreeing))


def _is_other_file(first: str, second: str) -> bool:
    files = [_NUMBERED.sub(r"\1/data.mdb", address) for address in (first, second)]
    return all(map(os.path.isfile, files)) and not filecmp.cmp(files[0], files[1], shallow=False)
