"""Saying what a study still lacks, and doing it: training, then episodes, then measurements."""

import collections
import functools
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from experiments.harness import device, episodes, provenance, run_folder, train_loop, workers
from experiments.harness.cluster import Cluster
from experiments.harness.episodes import Block
from experiments.harness.errors import UserError
from experiments.harness.progress import progress
from experiments.harness.robot import Robot
from experiments.harness.studies import jobs
from experiments.harness.studies.jobs import Job
from experiments.harness.studies.results import Results
from experiments.harness.studies.spec import Study
from experiments.harness.system import System
from experiments.harness.tables import Table
from experiments.harness.workers import Pool, Task

_CELLS_NAMED = 8


class _Training:
    """The jobs that share a run, and the stages that they need of it."""

    def __init__(self, own: list[Job]) -> None:
        self.jobs, self.run = own, own[0].run
        by_agent = {job.key["agent"]: job for job in own}.values()
        self.stages = {stage.name: stage for job in by_agent for stage in job.stages}

    def steps_left(self) -> int:
        stages = self.stages.values()
        return sum(stage.steps - train_loop.steps_done(self.run, stage) for stage in stages)

    def task(self, others: list["_Training"]) -> Task:
        runs = [other.run for other in others]
        return _task(self.jobs, jobs.train, self.jobs[0], set(self.stages), runs)


def execute(
    study: Study,
    folder: Path,
    system_of: Callable[[str], System],
    cluster: Cluster | None = None,
    processes: int | None = None,
) -> Results:
    accelerated = device.is_accelerated() if cluster is None else cluster.uses_gpus
    place = str([jax.devices()[0].device_kind, cluster and cluster.hardware])
    every = jobs.jobs_of(study, folder, system_of, place, device.most_slots(accelerated))
    groups = _grouped(every, Job.program)
    for alike in groups if study.pooled else ():
        slots = min(alike[0].slots, sum(len(job.numbers) for job in alike))
        for job in alike:
            job.slots = slots
    trainings = list(map(_Training, _grouped(every, lambda job: job.run.folder)))
    _discard_stale(study, trainings)
    _announce(trainings, len(groups))
    robots = [alike[0] for alike in groups if isinstance(alike[0].system, Robot)]
    shareable = all(job.robot.is_shareable(job.config) for job in robots)

    def pool_for(pieces: int) -> Pool:
        """One process spreads a piece over all cores, but several compile at once."""
        default = workers.default_count() if shareable and not accelerated and pieces > 1 else 1
        return cluster or workers.Processes(processes or default, jax.local_device_count())

    def do(
        label: str, unit: str, tasks: list[Task], left: Callable[[], int], pool: Any = None
    ) -> None:
        pool = pool or pool_for(len(tasks))
        for job in robots if cluster or pool.count > 1 else ():
            job.robot.close()  # Other processes open their own.
        prepared = [
            task._replace(do=functools.partial(_prepared, accelerated, task.do)) for task in tasks
        ]
        _do(label, unit, prepared, pool, left)

    longest_first = sorted(trainings, key=_Training.steps_left, reverse=True)
    tasks = [each.task(trainings) for each in longest_first if each.steps_left()]
    do("all training", "steps", tasks, lambda: sum(each.steps_left() for each in trainings))

    pool = pool_for(sum(_episodes_left(alike) > 0 for alike in groups))
    tasks = list(_playing(groups, pool.count))
    do("all episodes", "episodes", tasks, lambda: _episodes_left(every), pool)

    diagnosed = {job.folder: job for job in every if job.diagnosed}.values()
    tasks = [_task([job], jobs.diagnose, job) for job in diagnosed if job.lacks("diagnostics")]
    do("diagnostics", "runs", tasks, lambda: sum(job.lacks("diagnostics") for job in diagnosed))

    # One task, which then runs alone: some measurements are timings.
    due = [alike for alike in groups if any(map(_is_unmeasured, alike))]
    tasks = [_task([job for alike in due for job in alike], jobs.measure, due)] if due else []
    do("measuring", "cells", tasks, lambda: sum(map(_is_unmeasured, every)), pool)

    read = {job: episodes.read(job.blocks, job.key) for job in every if job.numbers}
    for alike in _grouped(list(read), lambda job: str(job.run.schema.world_of(job.run.settings))):
        read |= zip(alike, episodes.with_success([read[job] for job in alike]), strict=True)
    measured = [job.measured() for job in every]
    sources = {source for each in trainings if each.stages for source in each.run.source_hashes()}
    origin = {
        "settings": study.settings,
        "device": ", ".join(sorted({cell.pop("device") for cell in measured})),
        "workers": pool_for(len(groups)).count,
        "training_source_hashes": sorted(sources),
    }
    played = pd.concat(list(read.values()) or [pd.DataFrame()], ignore_index=True)
    return Results.of(played, measured, origin | provenance.today())


def _grouped(every: list[Job], key: Callable[[Job], Any]) -> list[list[Job]]:
    groups = collections.defaultdict(list)
    for job in every:
        groups[key(job)].append(job)
    return list(groups.values())


def _discard_stale(study: Study, trainings: list[_Training]) -> None:
    """Sets aside the runs whose code has changed, and drops results that are untrusted."""
    for training in trainings:
        run = training.run
        if run.folder != study.borrowed and run.manifest_path.exists() and run.changed_inputs():
            run_folder.move_aside(run.folder)
        for alike in _grouped(training.jobs, lambda job: job.key["agent"]):
            model = alike[0].model()
            for job in alike:
                # A log that is scored may have changed, and scoring it again is quick.
                is_stale = job.kept("diagnosed_model") not in (None, model)
                if is_stale or not isinstance(job.system, Robot):
                    shutil.rmtree(job.folder, ignore_errors=True)
                episodes.discard_untrusted(job.folder, run.schema.places(job.run.settings), model)


def _playing(groups: list[list[Job]], workers: int) -> Iterator[Task]:
    """A task for each program.

    Each compiles, so one is cut up only to keep the workers busy, and never below a full batch.
    """
    fair_share = _episodes_left(job for alike in groups for job in alike) / workers
    for alike in groups:
        unplayed = {
            block.path: block._replace(variant=variant)
            for variant, job in enumerate(alike)
            for block in episodes.unplayed(job.blocks)
        }
        if blocks := list(unplayed.values()):
            left = episodes.count(blocks)
            pieces = max(1, min(round(left / fair_share), left // alike[0].slots, len(blocks)))
            for piece in range(pieces):
                part = blocks[len(blocks) * piece // pieces : len(blocks) * (piece + 1) // pieces]
                yield Task(
                    functools.partial(jobs.play, alike, part),
                    functools.partial(_unfinished, alike, part),
                )


def _task(named: Sequence[Job], work: Callable[..., None], *arguments: Any) -> Task:
    return Task(functools.partial(work, *arguments), functools.partial(_names, named))


def _prepared(accelerated: bool, work: Callable[[], None]) -> None:
    device.prepare()
    if accelerated and not device.is_accelerated():
        raise UserError(
            "This work was given a GPU, but JAX found only the CPU. Check the CUDA driver there,"
            ' and that the "cuda" or "cuda13" extra is installed.'
        )
    work()


def _unfinished(alike: Sequence[Job], blocks: Sequence[Block]) -> str:
    return _names(list(dict.fromkeys(alike[block.variant] for block in episodes.unplayed(blocks))))


def _names(own: Sequence[Job]) -> str:
    more = [f"and {len(own) - _CELLS_NAMED} more"] if len(own) > _CELLS_NAMED else []
    return "; ".join([*map(str, own[:_CELLS_NAMED]), *more])


def _is_unmeasured(job: Job) -> bool:
    return job.lacks("cost") or (job.timed and job.lacks("ms_per_plan"))


def _episodes_left(own: Iterable[Job]) -> int:
    blocks = {block.path: block for job in own for block in job.blocks}
    return episodes.count(episodes.unplayed(list(blocks.values())))


def _announce(trainings: list[_Training], programs: int) -> None:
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
        f" and {sum(row['episodes to play'] for row in rows):,} episodes to play."
        f" Groups of cells that share a program: {programs}.",
        flush=True,
    )
    if left := [row for row in rows if row["steps to train"] or row["episodes to play"]]:
        print(f"\n{Table(left).text()}\n", flush=True)


def _do(label: str, unit: str, tasks: Sequence[Task], pool: Pool, left: Callable[[], int]) -> None:
    """Progress is read from the files that the tasks leave."""
    before = left()
    with progress(label, before, unit) as advance:

        def poll() -> None:
            nonlocal before
            now = left()
            advance(before - now)
            before = now

        pool.run_all(tasks, poll)
