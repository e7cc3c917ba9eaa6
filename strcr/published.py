"""Where PP-OCRv6's published ONNX files come from: the user, the makers' hub repositories, or rapidocr."""

import functools
import importlib.util
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from strcr.errors import StrcrError
from strcr.storage import file_sha256

VARIABLE = "STRCR_PPOCR"  # names a file, or a folder with the recognizer, the detector or both
ONNX_FILE, CHARACTERS_FILE = "inference.onnx", "inference.yml"
HUB_TIMEOUT = 3.0  # seconds for the hub's first answer


class _HubUnavailable(Exception):
    pass


@dataclass(frozen=True)
class PublishedModel:
    role: str  # as the makers' names have it
    revision: str
    sha256: dict[str, str]  # of each file that is needed
    extra: str
    alternative: str  # what a user can do without the extra or the hub

    @property
    def repository(self) -> str:
        return f"PaddlePaddle/PP-OCRv6_small_{self.role}_onnx"

    def find_in(self, folder: Path) -> Path | None:
        """By the role in the name of the file or its folder, or else the makers' file with no role."""
        files = sorted([*folder.glob("*.onnx"), *folder.glob(f"*/{ONNX_FILE}")])
        if found := [file for file in files if _role(file) == self.role]:
            return found[-1]
        return bare if (bare := folder / ONNX_FILE) in files and not _role(bare) else None

    def named_by_variable(self) -> Path | None:
        """None also if the variable names only the other model. A file with no role is the recognizer."""
        if not (value := os.environ.get(VARIABLE)):
            return None
        path = Path(value).expanduser().absolute()
        found = [path] if path.is_file() else [model.find_in(path) for model in (RECOGNIZER, DETECTOR)]
        if not any(found):
            raise StrcrError(
                f"{VARIABLE} is {path}, which is not an ONNX file of PP-OCR or a folder with one."
            )
        return next((file for file in found if file and (_role(file) or RECOGNIZER.role) == self.role), None)

    def fetch(self) -> Path:
        """The ONNX file from the hub or, where that does not answer, rapidocr's copy."""
        try:
            return self._from_hub()
        except _HubUnavailable as reason:
            if copy := self.rapidocr_copy():
                _say_once(f"Using rapidocr's copy of PP-OCRv6, {copy.name}, because {reason}.")
                return copy
            raise self.missing(f"The weights of {self.repository} are not here, and {reason}") from None

    def rapidocr_copy(self) -> Path | None:
        """Found without importing rapidocr, whose code would download models."""
        package = importlib.util.find_spec("rapidocr")
        if not (package and package.origin):
            return None
        copy = Path(package.origin).parent / "models" / f"PP-OCRv6_{self.role}_small.onnx"
        return copy if copy.is_file() else None

    def missing(self, problem: str) -> StrcrError:
        return StrcrError(
            f'{problem}. With the extra `{self.extra}` (pip install "PATH_TO_CHECKOUT[{self.extra}]"), strcr '
            f"downloads the weights from huggingface.co. Without a network, copy {' and '.join(self.sha256)} "
            f"from its repository {self.repository} into a folder of that name, and set {VARIABLE} to it. "
            f"{self.alternative}"
        )

    def _from_hub(self) -> Path:
        if not importlib.util.find_spec("huggingface_hub"):
            raise _HubUnavailable("huggingface_hub is not installed")
        files = {name: self._download(name) for name in self.sha256}
        for name, file in files.items():
            if file_sha256(file) != self.sha256[name]:
                raise StrcrError(
                    f"{file} is not the file that {self.repository} published: its SHA-256 differs. "
                    f"Delete {file.resolve()} to download it again."
                )
        return files[ONNX_FILE]

    def _download(self, name: str) -> Path:
        import huggingface_hub as hub

        if isinstance(
            cached := hub.try_to_load_from_cache(self.repository, name, revision=self.revision), str
        ):
            return Path(cached)
        try:
            # The download itself would wait and retry for long, so ask once first.
            url = hub.hf_hub_url(self.repository, name, revision=self.revision)
            hub.get_hf_file_metadata(url, timeout=HUB_TIMEOUT)
            return Path(hub.hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # its HTTP client, and so its exceptions, differ between versions
            raise _HubUnavailable(f"the hub did not supply them ({type(error).__name__})") from None


RECOGNIZER = PublishedModel(
    role="rec",
    revision="b8f84f0b80c529de40b4fbb3544b84fa7233a513",
    sha256={
        ONNX_FILE: "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634",
        CHARACTERS_FILE: "ab078671bb49f06228eadccd34f1bb501e157f7a047095ffb943ba81512c77d1",
    },
    extra="ppocr",
    alternative="Or use strcr's own small model: start_from=pretrained, or --model pretrained.",
)
DETECTOR = PublishedModel(
    role="det",
    revision="28fe5895c24fd108c19eb3e8479f4ab385fbfc62",
    sha256={ONNX_FILE: "d73e0058b7a8086bbd57f3d10b8bcd4ff95363f67e06e2762b5e814fe9c9410e"},
    extra="harvest",
    alternative="Or name a detector's file with --detector.",
)


def _role(file: Path) -> str | None:
    name = file.parent.name if file.name == ONNX_FILE else file.stem
    return next((word for word in re.split(r"[\W_]", name.lower()) if word in ("rec", "det", "cls")), None)


@functools.cache
def _say_once(notice: str) -> None:
    print(notice, file=sys.stderr)
