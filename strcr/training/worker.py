"""The program that `workers.Worker` starts: it trains one run, and reports to its parent through a file."""

import contextlib
import json
import os
import signal
import sys
import threading
from pathlib import Path

from strcr.config import Config
from strcr.errors import StrcrError
from strcr.hardware import make_current
from strcr.training.train import train


def main(scratch: Path) -> None:
    def report(kind: str, text: object) -> None:
        with (scratch / "reports").open("a") as file:
            file.write(json.dumps([kind, str(text)]) + "\n")

    def stop_with_the_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal.raise_signal(signal.SIGINT)  # on Windows, os.kill would end the process unsaved

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=stop_with_the_parent, daemon=True).start()
    settings, out, title = json.loads((scratch / "order").read_bytes())
    make_current(settings["device"])
    # Errors go to the parent process: after a failing status, torchrun would print pages of its own.
    with contextlib.suppress(KeyboardInterrupt):
        try:
            train(Config(**settings), out, lambda run: report("log", run.folder), title)
            return
        except (StrcrError, OSError) as error:
            report("error", error)
    report("error", "A training process was stopped. Run this again to resume.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
