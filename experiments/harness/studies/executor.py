"""Saying what a study still lacks, and doing it: training, then episodes, then measurements."""

import collections
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from experiments.harness import device, episodes, provenance, train_loop, workers
from experiments.harness.progress import progress
from experiments.harness.studies.jobs import Job, jobs_of, train
from experiments.harness.studies.results import Results
from experiments.harness.studies.spec import Study
from experiments.harness.system import System
from experiments.harness.tables import Table


class _Training:
    """The jobs that share a run, and the stages that they need of it."""

    def __init__(self, jobs: list[Job]) -> None:
        self.jobs, self.run = jobs, jobs[0].run
        self.stages = {stage.name: stage for job in jobs for stage in job.stages}

    def steps_left(self) -> int:
        stages = self.stages.values()
        return sum(stage.steps - train_loop.steps_done(self.run, stage) for stage in stages)


def execute(
    study: Study, folder: Path, system_of: Callable[[str], System], processes: int | None
) -> Results:
    processes = processes or (workers.default_count() if jax.default_backend() == "cpu" else 1)
    jobs, by_run = jobs_of(study, folder, system_of), collections.defaultdict(list)
    for job in jobs:
        job.system.environment(job.config)  # Refuses one that cannot be played, before any work.
        by_run[job.run.folder].append(job)
    trainings = list(map(_Training, by_run.values()))
    _announce(trainings)

    runs = [each.run for each in trainings]
    tasks = [
        functools.partial(train, each.jobs[0], set(each.stages), runs)
        for each in sorted(trainings, key=_Training.steps_left, reverse=True)
        if each.steps_left()
    ]
    _do("all training", "steps", tasks, processes, lambda: sum(t.steps_left() for t in trainings))
    unplayed = {(job.folder, job.numbers): job.play for job in jobs if _episodes_left([job])}
    _do(
        "all episodes", "episodes", list(unplayed.values()), processes, lambda: _episodes_left(jobs)
    )
    undiagnosed = {job.folder: job for job in jobs if job.awaits_diagnosis}.values()
    _do(
        "diagnostics",
        "runs",
        [job.diagnose for job in undiagnosed],
        processes,
        lambda: sum(job.awaits_diagnosis for job in undiagnosed),
    )
    measured = []
    with progress("measuring", len(jobs), "cells") as advance:  # Alone, since some are timings.
        for job in jobs:
            measured.append(job.measure())
            advance(1)

    rows = [episodes.read(job.blocks, job.key) for job in jobs if job.numbers]
    sources = {source for each in trainings if each.stages for source in each.run.source_hashes()}
    origin = {
        "settings": study.settings,
        "device": device.describe(),
        "workers": processes,
        "training_source_hashes": sorted(sources),
    }
    return Results(
        pd.concat(rows or [pd.DataFrame()], ignore_index=True),
        measured,
        origin | provenance.today(),
    )


def _episodes_left(jobs: list[Job]) -> int:
    return episodes.missing({path: block for job in jobs for path, block in job.blocks.items()})


def _announce(trainings: list[_Training]) -> None:
    rows: list[dict[str, Any]] = [
        {
            "run": each.run.folder.name,
            "steps to train": each.steps_left(),
            "episodes to play": _episodes_left(each.jobs),
            "seed": each.run.settings["seed"],
            "first cell": each.jobs[0].key["cell"],
        }
        for each in trainings
    ]
    print(
        f"To do: {sum(row['steps to train'] > 0 for row in rows)} of {len(rows)} runs to train,"
        f" and {sum(row['episodes to play'] for row in rows):,} episodes to play.",
        flush=True,
    )
    if left := [row for row in rows if row["steps to train"] or row["episodes to play"]]:
        print(f"\n{Table(left).text()}\n", flush=True)


def _do(
    label: str,
    unit: str,
    tasks: Sequence[Callable[[], Any]],
    processes: int,
    left: Callable[[], int],
) -> None:
    """Progress is read from the files that the tasks leave."""
    before = left()
    with progress(label, before, unit) as advance:

        def poll() -> None:
            nonlocal before
            now = left()
            advance(before - now)
            before = now

        workers.run_all(tasks, processes, poll)
