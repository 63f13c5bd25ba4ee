"""Running independent tasks in several processes. Imports no JAX, so workers can pin themselves."""

import concurrent.futures
import dataclasses
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from experiments.harness.errors import JobsFailedError

_POLL_S = 2.0
_MOST_BY_DEFAULT = 4  # Each takes about 2 GB.


class Task(NamedTuple):
    """Work that can be sent to another process, and that leaves its results in files."""

    do: Callable[[], Any]
    name: Callable[[], str]  # Of what is still undone.


class Pool(Protocol):
    """Somewhere to run `count` tasks at once."""

    @property
    def count(self) -> int: ...

    def run_all(self, tasks: Sequence[Task], poll: Callable[[], None]) -> None:
        """Starts the tasks in order, calling `poll` now and then."""


@dataclasses.dataclass(frozen=True)
class Processes:
    """On this machine, where the first error stops every task."""

    count: int
    devices: int  # Each has as many CPU devices as its parent, so that rows round the same.

    def run_all(self, tasks: Sequence[Task], poll: Callable[[], None]) -> None:
        if (count := min(self.count, len(tasks))) > 1:
            _run_in_processes(tasks, count, self.devices, poll)
            return
        finished = threading.Event()

        def watch() -> None:
            while not finished.wait(_POLL_S):
                poll()

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            for task in tasks:
                task.do()
        finally:
            finished.set()
            watcher.join()
        poll()


def default_count() -> int:
    """XLA gains little from a second CPU core at our sizes, so a process for each is faster."""
    return min(core_count(), _MOST_BY_DEFAULT)


def _run_in_processes(
    tasks: Sequence[Task], count: int, devices: int, poll: Callable[[], None]
) -> None:
    context, own = multiprocessing.get_context("spawn"), _allowed_cores()
    shares = context.SimpleQueue()
    for index in range(count):
        shares.put(own[index % len(own) :: count])
    others = set(multiprocessing.active_children())
    with concurrent.futures.ProcessPoolExecutor(count, context, _start, (shares, devices)) as pool:
        pending = {pool.submit(task.do) for task in tasks}
        try:
            while pending:
                done, pending = concurrent.futures.wait(pending, _POLL_S, "FIRST_EXCEPTION")
                for future in done:
                    future.result()
                poll()
        except concurrent.futures.BrokenExecutor:
            raise JobsFailedError(
                "A worker was killed, perhaps for lack of memory. What finished is kept, and the"
                " same command runs the rest; try fewer --workers."
            ) from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


def core_count() -> int:
    """The cores that this process can use, given its affinity and any container's quota."""
    import joblib  # Loads NumPy, which --help does without.

    return int(joblib.cpu_count())


def _allowed_cores() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def _start(shares: Any, devices: int) -> None:
    def die_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    if sys.platform == "linux":
        os.sched_setaffinity(0, shares.get())
    os.environ["JAX_NUM_CPU_DEVICES"] = str(devices)
    os.environ["PJRT_NPROC"] = str(core_count())
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115 (the parent shows progress)
    threading.Thread(target=die_with_parent, daemon=True).start()
