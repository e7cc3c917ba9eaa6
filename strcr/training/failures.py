"""The ways that training fails, each told with what to do about it."""

from collections.abc import Iterator
from contextlib import contextmanager

from strcr.config import Config
from strcr.errors import StrcrError
from strcr.hardware import is_out_of_memory
from strcr.training.learner import Diverged
from strcr.training.run import CHECKPOINT, Run


@contextmanager
def explained(config: Config, run: Run, is_warm_start: bool) -> Iterator[None]:
    try:
        yield
    except Diverged as error:
        rate = "warm_learning_rate" if is_warm_start else "learning_rate"
        checkpoint = run.folder / CHECKPOINT
        kept = f" The last good checkpoint is {checkpoint}." * checkpoint.exists()
        raise StrcrError(f"{error} Try a lower {rate}.{kept}") from None
    except RuntimeError as error:
        if is_out_of_memory(error):
            sizes = f"{'warm_batch' if is_warm_start else 'labeled_batch'} (now {config.labeled_batch})"
            sizes += f" and unlabeled_batch (now {config.unlabeled_batch})" * config.consistency
            raise StrcrError(f"Out of memory. Lower {sizes}, or share the batch among more GPUs.") from None
        if "gloo/transport" in str(error):
            raise StrcrError(
                "Lost contact with another process. Run the same command again to resume."
            ) from None
        raise
