"""A study's work, cut into jobs whose results are kept in files."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

from experiments.harness import (
    checkpoints,
    config,
    datasets,
    device,
    drivers,
    episodes,
    files,
    options,
    pipeline,
    provenance,
    run_folder,
    runner,
    train_loop,
)
from experiments.harness.episodes import Block
from experiments.harness.robot import Robot, as_robot
from experiments.harness.run_folder import Run
from experiments.harness.schema import training_settings
from experiments.harness.studies.spec import Labels, Study
from experiments.harness.system import System, eval_key
from experiments.harness.train_loop import AnyStage, Params


@dataclasses.dataclass(eq=False)
class Job:
    """One training seed's part in one cell. It can be sent to another process."""

    key: Labels  # The columns that mark its rows.
    run: Run
    system_of: Callable[[str], System]
    slots: int
    cells: Path  # Where the folders of results lie.
    origin: list[Any]  # All that its results depend on, besides `slots` and the user's code.
    numbers: range = range(0)
    timed: bool = False
    diagnosed: bool = False

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.key.items())

    @property
    def system(self) -> System:
        return self.system_of(self.run.settings["system"])

    @property
    def robot(self) -> Robot:
        return as_robot(self.system)

    @property
    def config(self) -> Any:
        return self.run.config

    @property
    def stages(self) -> list[AnyStage]:
        needed = self.system.schema.agents[self.key["agent"]]
        return [stage for stage in self.system.stages(self.config) if stage.name in needed]

    @functools.cached_property
    def folder(self) -> Path:
        return self.cells / config.digest([self.origin, self.slots])[:16]

    @functools.cached_property
    def blocks(self) -> list[Block]:
        return episodes.blocks(self.numbers, self.slots, self.folder)

    def program(self) -> Any:
        """What must be equal for jobs to share a batch. It refuses one that cannot be played."""
        if not (self.numbers or isinstance(self.system, Robot)):
            self.system.check(self.run, training=True)
            return self.run.folder
        env, settings = self.robot.environment(self.config), self.config
        agent = self.system.agent(self.key["agent"], settings, {})
        compiled = runner.program(env, agent)
        shared = (self.run.folder, self.key["agent"], settings.eval.split, settings.eval.seed)
        return *shared, self.slots, *compiled

    def params(self) -> Params:
        return {stage.name: train_loop.trained_params(self.run, stage) for stage in self.stages}

    def model(self) -> str:
        """Which training its parameters come from."""
        folders = ((self.run.checkpoint_folder(each.name), each.steps) for each in self.stages)
        return "".join(checkpoints.identity(*each) for each in folders)

    def lacks(self, name: str) -> bool:
        return self.kept(name) is None

    def keep(self, name: str, value: Any) -> None:
        files.write_json(self.folder / f"{name}.json", value)

    def kept(self, name: str) -> Any:
        return files.read_json(self.folder / f"{name}.json")

    def measured(self) -> dict[str, Any]:
        """What a table shows of it besides its episodes."""
        wanted = ["ms_per_plan"] * self.timed + ["diagnostics"] * self.diagnosed
        extras = {name: self.kept(name) for name in wanted}
        return self.key | {"run": self.run.folder.name} | self.kept("cost") | extras


def jobs_of(
    study: Study, folder: Path, system_of: Callable[[str], System], place: str, most_slots: int
) -> list[Job]:
    """A cell that stands in several tables is done once, and equal training shares a run."""
    jobs: dict[str, Job] = {}
    for table in study.tables:
        for cell in (line.cell for line in table.lines):
            for index, (seed, numbers) in enumerate(cell.deal().items()):
                settings, key = (
                    options.in_use(cell.settings) | {"seed": seed},
                    cell.key | {"seed": seed},
                )
                run = _run_for(study, folder, Run(folder, settings, cell.schema))
                slots = min(settings["eval.batch_size"], most_slots)
                slots = slots if study.pooled else min(slots, settings["eval.episodes"])
                origin = [
                    settings | {"eval.batch_size": None, "eval.episodes": None},
                    run.folder == study.borrowed and run.manifest(),
                    provenance.source_hash(),
                    provenance.versions(),
                    place,
                ]
                job = Job(key, run, system_of, slots, folder / "cells", origin)
                job = jobs.setdefault(str(key), job)
                job.timed |= table.timed and index == 0
                job.diagnosed |= bool(table.diagnostic)
                job.numbers = job.numbers if table.diagnostic else numbers
    return list(jobs.values())


def train(job: Job, stages: set[str], others: list[Run]) -> None:
    """Trains those stages of the job's run.

    Shards that no model had a part in are copied from any other run that has the same.
    """
    request = config.Request(job.run.settings, frozenset(), job.run.folder, job.run.schema)
    with run_folder.open_for_training(request, None, resume=True) as run:
        run.record(device.describe())
        for other in filter(run.collects_like, others):
            datasets.copy_shards(other.data_folder, run.data_folder, job.system.shards(job.config))
        pipeline.fit(job.system, run, stages)


def play(alike: Sequence[Job], blocks: Sequence[Block]) -> None:
    """Plays blocks of jobs that have one program. A block's variant is its job's place in them.

    The program is that of all the jobs, so rows do not depend on how the work is cut.
    """
    first, configs = alike[0], [job.config for job in alike]
    agent, model = first.key["agent"], first.model()
    episodes.play(first.robot, configs, first.params(), agent, blocks, first.slots, model=model)


def diagnose(job: Job) -> None:
    found = job.system.diagnose(job.config, job.params())
    job.keep("diagnosed_model", job.model())
    job.keep("diagnostics", {name: each.to_dict("records") for name, each in found.items()})


def measure(groups: Sequence[Sequence[Job]]) -> None:
    """Jobs that have one program have one cost and one time per plan."""
    for alike in groups:
        first, params = alike[0], alike[0].params()
        folders = [first.run.checkpoint_folder(stage.name) for stage in first.stages]
        found: dict[str, Any] = {}
        if any(job.timed for job in alike):
            env = first.robot.environment(first.config)
            agent = first.system.agent(first.key["agent"], first.config, params)
            seconds = drivers.decision_seconds(env, agent, eval_key(first.config))
            found["ms_per_plan"] = round(1000 * seconds, 3)
        found["cost"] = {
            "parameters": sum(leaf.size for leaf in jax.tree.leaves(params)),
            "training_s": round(sum(map(checkpoints.training_seconds, folders)), 1),
            "device": device.describe(),
        }
        for job in alike:
            for name, value in found.items():
                job.keep(name, value)


def _run_for(study: Study, folder: Path, run: Run) -> Run:
    training, defaults = training_settings(run.settings), run.schema.defaults
    # A field that is added later, with a default, leaves the names of earlier runs as they are.
    named = {k: v for k, v in training.items() if k not in defaults or v != defaults[k]}
    name = config.digest(named | run.inputs())[:8]
    own = folder / "runs" / f"{training['system']}-{name}"
    if study.borrowed and not own.exists():
        borrowed = dataclasses.replace(run, folder=study.borrowed)
        recorded = borrowed.recorded_settings()
        recorded |= config.model_at_hand(recorded, study.borrowed)
        if training_settings(recorded) == training:
            return borrowed
    return dataclasses.replace(run, folder=own)
