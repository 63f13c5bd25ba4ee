"""Timing our code beside its peers, on one problem."""

import dataclasses
import importlib
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

OURS = "cascade-wm"
COST_TOLERANCE = 0.02
_TURNS, _TURN_S = 7, 0.15


@dataclasses.dataclass(frozen=True)
class Entry:
    """One library under one choice of its settings. `work` returns once its result is ready."""

    library: str
    settings: str
    work: Callable[[], Any]
    cost: Callable[[], float] | None = None  # Of its plans, by one reference for all entries.


@dataclasses.dataclass(frozen=True)
class Result:
    library: str
    settings: str
    seconds: float
    first_call_s: float  # Compiling included.
    cost: float | None = None


def peers(module: str, *problem: Any) -> tuple[list[Any], list[str]]:
    """What a module of `peers` enters, or else the package that it lacks."""
    if jax.default_backend() != "cpu":
        return [], []  # The peers run on the CPU, so there is nothing fair to compare.
    try:
        with warnings.catch_warnings(action="ignore"):  # Of features that we do not use.
            found = importlib.import_module(f"{__package__}.peers.{module}")
    except ModuleNotFoundError as error:
        return [], [str(error.name)]
    return list(found.entries(*problem)), []


def run(entries: Iterable[Entry]) -> list[Result]:
    """Median times. The entries take turns, so that a slow spell of the machine slows them all."""
    entries = list(entries)
    first = [seconds(entry.work) for entry in entries]
    times: list[list[float]] = [[] for _ in entries]
    for _ in range(_TURNS):
        for entry, own in zip(entries, times, strict=True):
            time.sleep(0.02)  # The last library's threads stop spinning.
            end = time.perf_counter() + _TURN_S
            while time.perf_counter() < end:
                own.append(seconds(entry.work))
    return [
        Result(e.library, e.settings, float(np.median(own)), once, e.cost() if e.cost else None)
        for e, own, once in zip(entries, times, first, strict=True)
    ]


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def row(name: str, results: Sequence[Result], missing: Sequence[str] = ()) -> dict[str, Any]:
    """A line of the JSON. The first result is ours, as the commands run it by default."""
    ours, others = results[0], [each for each in results if each.library != OURS]
    peer = min(others, key=lambda each: each.seconds, default=None)
    plain = [_least_in_float32(side) for side in ([e for e in results if e not in others], others)]
    line: dict[str, Any] = {
        "name": name,
        "ours_s": ours.seconds,
        "peer": peer and peer.library,
        "peer_s": peer and peer.seconds,
        "ratio": peer and peer.seconds / ours.seconds,
        "peer_settings": peer and peer.settings,
        "float32_ratio": plain[0] and plain[1] and plain[1] / plain[0],
        "ours_first_call_s": ours.first_call_s,
        "missing": list(missing),
    }
    if peer and peer.cost and ours.cost:
        line["cost_ratio"] = ours.cost / peer.cost
        line["equal_quality"] = line["cost_ratio"] <= 1 + COST_TOLERANCE
    return line | {"entries": [dataclasses.asdict(each) for each in results]}


def _least_in_float32(results: Sequence[Result]) -> float | None:
    return min((e.seconds for e in results if e.settings.startswith("float32")), default=None)
