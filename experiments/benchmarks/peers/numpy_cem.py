"""CEM through the integrator, in vectorised NumPy."""

import concurrent.futures
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from experiments.benchmarks.problems import Plans
from experiments.harness import workers


def entries(problem: Plans, count: int) -> Iterator[tuple[str, str, Any]]:
    threads = concurrent.futures.ThreadPoolExecutor(workers.core_count())
    generators = np.random.default_rng(0).spawn(len(problem.offset))

    def plan(part: slice) -> np.ndarray:
        return _plan(problem, part, generators[part.start])

    def prepare(size: int, part: slice) -> Callable[[], np.ndarray]:
        parts = [slice(first, first + size) for first in range(*part.indices(part.stop)[:2], size)]
        each: Any = threads.map if len(parts) > 1 else map
        return lambda: np.concatenate(list(each(plan, parts)))

    for size in {min(size, count) for size in (32, 128)}:
        yield "NumPy", f"float32, {size} to a thread", functools.partial(prepare, size)


def _plan(problem: Plans, part: slice, rng: np.random.Generator) -> np.ndarray:
    planner, mean = problem.planner, problem.warm_start[part, None]
    offset, last = problem.offset[part, None, None], problem.last_command[part, None, None]
    std, best, rows = np.float32(planner.initial_std), mean[:, 0], np.arange(len(mean))[:, None]
    shape, limit = (len(mean), planner.samples, *mean.shape[2:]), problem.max_speed_m_s
    for _ in range(planner.rounds):
        commands = mean + std * rng.standard_normal(shape, np.float32)
        commands[:, 0] = best
        commands *= limit / np.maximum(np.hypot(commands[..., :1], commands[..., 1:]), limit)
        offsets = offset - problem.tick_s * commands.cumsum(2)
        changes = np.diff(commands, axis=2, prepend=np.broadcast_to(last, commands[:, :, :1].shape))
        costs = (_energy(offsets) + planner.smoothness_weight * _energy(changes)) / planner.horizon
        costs += planner.terminal_weight * _energy(commands[:, :, -1:])
        elites = commands[rows, costs.argsort()[:, : planner.elites]]
        mean, best = elites.mean(1, keepdims=True), elites[:, 0]
        std = np.maximum(elites.std(1, keepdims=True), planner.min_std)
    return best


def _energy(values: np.ndarray) -> np.ndarray:
    return np.einsum("bsha,bsha->bs", values, values)
