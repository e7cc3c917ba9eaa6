"""Progress bars, which go to standard error unless a notebook takes them over."""

import os
import sys
from collections.abc import Callable
from typing import Any

from tqdm import tqdm

bar_class: Callable[..., "tqdm[Any]"] = tqdm


def progress_bar(title: str, total: int, unit: str, done: int = 0) -> "tqdm[Any]":
    """Short work shows no bar, and a log file gets a line only every half minute."""
    interval = 30 if bar_class is tqdm and not sys.stderr.isatty() else 0.5
    return bar_class(
        desc=title,
        total=total,
        initial=done,
        unit=unit,
        delay=1,
        mininterval=interval,
        maxinterval=60,
        miniters=1,
        disable=os.environ.get("LOCAL_RANK", "0") != "0",  # under torchrun, one bar a machine
    )
