"""Workers on this machine. Each serves one call after another, and so starts up only once."""

import multiprocessing
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

Work = Callable[[Any, Path], Any]  # takes an argument and a scratch folder, and must pickle
Submit = Callable[[Any], Future[Any]]  # takes the argument; the future fails if its worker is lost

# A worker takes one core, and no file in the working folder may hide a module as it starts.
WORKER_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"}


@contextmanager
def local_workers(work: Work, jobs: int) -> Iterator[tuple[Submit, int]]:
    """Each job has a thread and a pool of one process, as a lost process breaks its whole pool."""
    os.environ.update(WORKER_ENVIRONMENT | dict(os.environ))
    spawn, idle = multiprocessing.get_context("spawn"), dict[int, ProcessPoolExecutor]()
    lifeline, our_end = spawn.Pipe(duplex=False)

    def call(argument: Any) -> Any:
        if not (pool := idle.pop(job := threading.get_ident(), None)):
            pool = pools.enter_context(ProcessPoolExecutor(1, spawn, _start_worker, (lifeline,)))
        pool.submit(_call, work, argument, path := Path(scratch, f"result-{job}")).result()
        idle[job] = pool
        return pickle.loads(path.read_bytes())

    with (
        TemporaryDirectory(prefix="poise", ignore_cleanup_errors=True) as scratch,
        ExitStack() as pools,
        ThreadPoolExecutor(jobs) as threads,
        our_end,
    ):
        yield (lambda argument: threads.submit(call, argument)), jobs


def _start_worker(lifeline: Connection) -> None:
    """It prints nothing, and ends as soon as the sweep does, however that ends."""

    def watch() -> None:
        wait([lifeline])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _call(work: Work, argument: Any, path: Path) -> None:
    """By way of a file: a pool waits for ever if its process dies while sending a large result."""
    path.write_bytes(pickle.dumps(work(argument, path.parent)))
