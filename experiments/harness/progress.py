"""A progress bar on a terminal, and plain lines in a log."""

import contextlib
import contextvars
import sys
import time
from collections.abc import Callable, Iterator

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 20
_QUIET = contextvars.ContextVar("quiet", default=False)


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hides the progress of work that is part of something larger."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


@contextlib.contextmanager
def progress(label: str, total: int, unit: str, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount of work finished."""
    if _QUIET.get():
        yield lambda amount: None
        return
    if sys.stderr.isatty() and done < total:
        with tqdm(
            desc=label, total=total, initial=done, unit=f" {unit}", dynamic_ncols=True
        ) as bar:
            yield bar.update
        return
    first, started = done, time.monotonic()
    printed = started

    def advance(amount: int) -> None:
        nonlocal done, printed
        done, now = done + amount, time.monotonic()
        if amount and (done == total or now - printed > _SECONDS_BETWEEN_LINES):
            left = (now - started) * (total - done) / (done - first)
            timing = tqdm.format_interval(now - started)
            timing += f", about {tqdm.format_interval(left)} left" if done < total else ""
            print(f"{label}: {done}/{total} {unit} in {timing}", file=sys.stderr, flush=True)
            printed = now

    yield advance
