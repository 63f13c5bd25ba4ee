"""Running independent tasks in several processes. Imports no JAX, so workers can pin themselves."""

import concurrent.futures
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

_POLL_S = 2.0
_MOST_BY_DEFAULT = 4  # Each takes about 2 GB.


def default_count() -> int:
    """XLA gains little from a second CPU core at our sizes, so a process for each is faster."""
    return min(len(_cores()), _MOST_BY_DEFAULT)


def run_all(tasks: Sequence[Callable[[], Any]], count: int, poll: Callable[[], None]) -> None:
    """Starts the tasks in order, calling `poll` now and then. The first error stops them all."""
    if min(count, len(tasks)) <= 1:
        for task in tasks:
            task()
            poll()
        return
    context, cores = multiprocessing.get_context("spawn"), _cores()
    shares = context.SimpleQueue()
    for index in range(count):
        shares.put(cores[index % len(cores) :: count])
    others = set(multiprocessing.active_children())
    with concurrent.futures.ProcessPoolExecutor(count, context, _start, (shares,)) as pool:
        pending = {pool.submit(task) for task in tasks}
        try:
            while pending:
                done, pending = concurrent.futures.wait(pending, _POLL_S, "FIRST_EXCEPTION")
                for future in done:
                    future.result()
                poll()
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


def _cores() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def _start(shares: Any) -> None:
    def die_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    if sys.platform == "linux":
        os.sched_setaffinity(0, shares.get())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115 (the parent shows progress)
    threading.Thread(target=die_with_parent, daemon=True).start()
