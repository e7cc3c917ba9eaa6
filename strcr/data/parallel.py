"""Work spread over processes, with results in order and a bounded queue."""

import contextlib
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 16
PARALLEL_FROM = 10_000  # crops; below it, starting workers costs more than it saves

_work: Callable[[Any], Any]  # of a worker. It may hold a large set, so it is sent only once


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], parallel: bool
) -> Generator[Result, None, None]:
    if not parallel:
        yield from map(function, items)
        return
    import loky  # unlike multiprocessing, safe in notebooks and in scripts without a main guard

    workers = min(loky.cpu_count(), MAX_WORKERS)
    single_threaded = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    job = (os.getpid(), function)
    pool = loky.ProcessPoolExecutor(workers, initializer=_serve, initargs=job, env=single_threaded)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(_do, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown()


def _do(item: object) -> Any:
    return _work(item)


def _serve(parent: int, function: Callable[[Any], Any]) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even by kill -9."""
    import psutil

    global _work
    _work = function

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):  # on Windows, os.getppid outlives the parent
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
