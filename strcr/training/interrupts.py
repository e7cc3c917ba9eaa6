"""Ctrl-C, Jupyter's stop button and SIGTERM, held back until a step has been saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from strcr.errors import Stopped
from strcr.training.run import Run


@contextmanager
def held_interrupts() -> Iterator[list[int]]:
    """Yields the signals caught so far, and delivers the first on leaving. A second Ctrl-C stops at once."""
    caught: list[int] = []

    def hold(number: int, _: object) -> None:
        caught.append(number)
        if caught.count(signal.SIGINT) > 1:
            raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {
        number: signal.signal(number, hold)
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
        raise KeyboardInterrupt  # in case the program's own handler returned


@contextmanager
def explained_stop(run: Run | None = None) -> Iterator[None]:
    """An interrupt leaves as `Stopped`, which names `run` if that has a checkpoint to go on from."""
    try:
        yield
    except Stopped:
        raise
    except KeyboardInterrupt:
        saved = "Any training so far is saved."
        if run and run.has_trained and not run.finished:
            saved = f"The run is saved in {run.folder}."
        raise Stopped(f"Stopped. {saved} Run this again to go on.") from None
