"""Training in other processes: one run on several ranks, or several runs on a GPU each.

A worker stops when its standard input closes, so it never outlives a notebook's kernel.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from strcr.config import Config
from strcr.errors import StrcrError
from strcr.hardware import gpus
from strcr.training.interrupts import explained_stop
from strcr.training.run import Run

PROGRAM = "strcr.training.worker"
POLL_SECONDS = 0.2
GRACE_SECONDS = 5  # for the other ranks of a failed one, which may wait for it for ever


class Worker:
    def __init__(self, config: Config, out: Path | None, title: str) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self._reports, order = Path(self._scratch.name, "reports"), Path(self._scratch.name, "order")
        self._reports.touch()
        self._seen, self._failed = 0, False
        order.write_text(json.dumps([config.settings(), out and str(out), title]))
        torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={config.processes}"]
        threads = max((os.cpu_count() or 1) // config.processes, 1)
        self._process = subprocess.Popen(
            [sys.executable, *torchrun * (config.processes > 1), "-m", PROGRAM, self._scratch.name],
            stdin=subprocess.PIPE,
            env={"OMP_NUM_THREADS": str(threads), **os.environ},
            start_new_session=True,  # Ctrl-C reaches it through `close`, once
        )

    def is_done(self, on_log: Callable[[Run], None] | None = None) -> bool:
        """Passes on its progress, and raises its error."""
        code = self._process.poll()
        lines = self._reports.read_bytes().split(b"\n")[self._seen : -1]
        self._seen += len(lines)
        for kind, text in map(json.loads, lines):
            if kind == "error":
                self._failed = True
                raise StrcrError(text)
            if on_log:
                on_log(Run(Path(text)))
        if code:
            raise StrcrError(f"A training process failed with status {code}. Run this again to resume.")
        return code == 0

    def stop(self) -> None:
        """Ask it to save the step in hand."""
        assert self._process.stdin
        self._process.stdin.close()

    def close(self) -> None:
        self.stop()
        try:
            self._process.wait(GRACE_SECONDS if self._failed else None)
        except subprocess.TimeoutExpired:
            self._process.terminate()
            self._process.wait()
        self._scratch.cleanup()


def train_in_processes(config: Config, out: Path, on_log: Callable[[Run], None] | None, title: str) -> None:
    """Train one run on `config.processes` ranks."""
    if config.device != "cpu" and 0 < len(gpus()) < config.processes:
        raise StrcrError(f"processes={config.processes} needs as many GPUs, and PyTorch sees {len(gpus())}.")
    with explained_stop(Run(out)), contextlib.closing(Worker(config, out, title)) as worker:
        while not worker.is_done(on_log):
            time.sleep(POLL_SECONDS)


def train_side_by_side(titled: Iterable[tuple[str, Config]], devices: Sequence[str]) -> None:
    """Train each config on the next device that is free. Those with own code are left to the caller."""
    waiting = [(title, config) for title, config in titled if not config.own_code]
    busy: dict[int, Worker] = {}
    try:
        while waiting or busy:
            for slot, device in enumerate(devices):
                if slot in busy and busy[slot].is_done():
                    busy.pop(slot).close()
                if slot not in busy and waiting:
                    title, config = waiting.pop(0)
                    busy[slot] = Worker(config.replace(device=device), None, title)
            time.sleep(POLL_SECONDS)
    finally:
        for worker in busy.values():
            worker.stop()
        for worker in busy.values():
            worker.close()
