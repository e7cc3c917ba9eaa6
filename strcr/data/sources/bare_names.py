"""Label files that name images without their extensions, as COCO-Text's do."""

import re
from collections.abc import Iterator

from strcr.data.sources.columns import is_image_column, is_label_name
from strcr.data.sources.locator import Locator

STAND_IN = ".png"  # for the unknown extension, since delimited files are understood by where that stands


def names_bare_images(head: str, locator: Locator) -> bool:
    """Whether a file that begins so, as JSON or as delimited text, names images that exist."""
    if not head.lstrip().startswith(("{", "[")):
        return bool(bare_name_pattern([line for line in head.splitlines() if line.strip()], locator))
    fields = re.findall(r'"([^"]+)"\s*:\s*"?([^",}]*)', head)
    keys = [key for key, _ in fields]
    columns = [[value for key, value in fields if key == name] for name in filter(is_image_column, set(keys))]
    return any(map(locator.finds_most, [keys, *columns]))


def bare_name_pattern(lines: list[str], locator: Locator) -> re.Pattern[str] | None:
    """Matches the name that begins a row, if these lines begin with names of images that exist."""
    for separator in "\t,;| ":
        pattern = re.compile(rf'\s*"?([^"{separator}]+?)(?="? *([{separator}]))')
        matches = [match for match in map(pattern.match, lines) if match]
        if 2 * len(matches) > len(lines) and locator.finds_most([match[1] for match in matches]):
            # Row numbers may match the images' names too, where a later column holds the true ones.
            headers = (line.split(separator) for line in lines[:3] if is_label_name(line))
            return None if any(map(_names_images_later, headers)) else pattern
    return None


def last_header_line(sample: list[tuple[int, str]], pattern: re.Pattern[str], locator: Locator) -> int:
    """Above the first image that exists, a row whose image is missing must not vanish as a header."""
    named, without_digits = 0, 0
    for number, line in sample:
        if match := pattern.match(line):
            has_digits = any(map(str.isdigit, match[1]))
            if locator.finds_most([match[1]]):
                return named or (without_digits if has_digits else 0)
            if not has_digits:
                without_digits = number
                named = number if is_label_name(line) or is_image_column(match[1]) else named
    return named


def with_stand_in(
    lines: Iterator[tuple[int, str]], pattern: re.Pattern[str], start: int
) -> Iterator[tuple[int, str]]:
    for number, line in lines:
        if number > start and (match := pattern.match(line)):
            rest = line[match.end() :].rstrip(" ")
            if len(rest) > 3 and rest.startswith(",|") and rest.endswith("|"):  # COCO-Text quotes with bars
                rest = ',"{}"'.format(rest[2:-1].replace("||", "|").replace('"', '""'))
            line = match[0] + STAND_IN + rest
        yield number, line


def _names_images_later(header: list[str]) -> bool:
    return len(header) > 2 and (not header[0].strip('"') or any(map(is_image_column, header[1:])))
