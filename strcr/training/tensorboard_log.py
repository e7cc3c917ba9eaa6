"""A run's log for TensorBoard. It is a copy of metrics.jsonl, so it can be made at any time."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from strcr.errors import StrcrError
from strcr.training.run import TENSORBOARD, Run

OnLog = Callable[[Run], None]


class TensorBoardLog:
    """Starts with the lines that the run has. They replace an earlier copy, which a resumed run may undo."""

    def __init__(self, run: Run) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ModuleNotFoundError as error:
            raise StrcrError(
                f"This needs {error.name}: install strcr with its [tensorboard] extra."
            ) from None
        self._run, self._copied = run, 0
        for earlier in (run.folder / TENSORBOARD).glob("events.out.tfevents.*"):
            earlier.unlink()
        self._writer = SummaryWriter(run.folder / TENSORBOARD, purge_step=0)
        self.catch_up()

    def catch_up(self) -> None:
        for line in map(json.loads, self._run.intact_log()[self._copied :]):
            step = line.pop("step")
            for name, value in line.items():
                self._writer.add_scalar(name, value, step)
            self._copied += 1
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()


@contextmanager
def mirrored(run: Run, on_log: OnLog | None, wanted: bool) -> Iterator[OnLog | None]:
    """`on_log`, which also copies each new line if that is `wanted`."""
    if not wanted:
        yield on_log
        return

    def both(logged: Run) -> None:
        log.catch_up()
        if on_log:
            on_log(logged)

    with closing(TensorBoardLog(run)) as log:
        yield both
