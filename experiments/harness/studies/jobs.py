"""A study's work, cut into jobs whose results are kept in files."""

import dataclasses
import functools
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from experiments.harness import (
    checkpoints,
    config,
    device,
    drivers,
    episodes,
    files,
    pipeline,
    provenance,
    run_folder,
    train_loop,
)
from experiments.harness.run_folder import Run
from experiments.harness.schema import Settings, training_settings
from experiments.harness.studies.spec import Labels, Study
from experiments.harness.system import System, eval_key
from experiments.harness.train_loop import AnyStage, Params


@dataclasses.dataclass
class Job:
    """One training seed's part in one cell. It can be sent to another process."""

    key: Labels  # The columns that mark its rows.
    run: Run
    system_of: Callable[[str], System]
    numbers: range = range(0)
    timed: bool = False
    diagnosed: bool = False

    @property
    def system(self) -> System:
        return self.system_of(self.run.settings["system"])

    @property
    def config(self) -> Any:
        return config.nest(self.run.settings)

    @property
    def stages(self) -> list[AnyStage]:
        needed = self.system.schema.agents[self.key["agent"]]
        return [stage for stage in self.system.stages(self.config) if stage.name in needed]

    @functools.cached_property
    def folder(self) -> Path:
        """Named after all that its results depend on, so that stale ones are never reused."""
        slots = min(self.config.eval.batch_size, self.config.eval.episodes)
        settings = self.run.settings | {"eval.batch_size": slots, "eval.episodes": None}
        origin = [settings, provenance.source_hash(), provenance.versions(), device.describe()]
        return self.run.folder.parents[1] / "cells" / config.digest(origin)[:16]

    @functools.cached_property
    def blocks(self) -> dict[Path, range]:
        return episodes.blocks(self.config, self.numbers, self.folder)

    @property
    def awaits_diagnosis(self) -> bool:
        return self.diagnosed and not (self.folder / "diagnostics.json").exists()

    def play(self) -> None:
        device.cache_compilations()
        agent = self.key["agent"]
        episodes.play(self.system, self.config, self._params(), agent, self.blocks, lambda _: None)

    def diagnose(self) -> Any:
        device.cache_compilations()
        return self._kept("diagnostics", self._diagnostics)

    def measure(self) -> dict[str, Any]:
        """What a table shows of it besides its episodes."""
        measured = self.key | {"run": self.run.folder.name} | self._kept("cost", self._cost)
        if self.timed:
            measured["ms_per_plan"] = self._kept("ms_per_plan", self._milliseconds)
        if self.diagnosed:
            measured["diagnostics"] = self.diagnose()
        return measured

    def _params(self) -> Params:
        return {stage.name: train_loop.trained_params(self.run, stage) for stage in self.stages}

    def _kept(self, name: str, measure: Callable[[], Any]) -> Any:
        path = self.folder / f"{name}.json"
        if not path.exists():
            files.write_json(path, measure())
        return json.loads(path.read_bytes())

    def _cost(self) -> dict[str, Any]:
        folders = [self.run.checkpoint_folder(stage.name) for stage in self.stages]
        return {
            "parameters": sum(leaf.size for leaf in jax.tree.leaves(self._params())),
            "training_s": round(sum(map(checkpoints.training_seconds, folders)), 1),
        }

    def _milliseconds(self) -> float:
        env = self.system.environment(self.config)
        agent = self.system.agent(self.key["agent"], self.config, self._params())
        return round(1000 * drivers.decision_seconds(env, agent, eval_key(self.config)), 3)

    def _diagnostics(self) -> dict[str, Any]:
        found = self.system.diagnose(self.config, self._params())
        return {name: frame.round(4).to_dict("records") for name, frame in found.items()}


def jobs_of(study: Study, folder: Path, system_of: Callable[[str], System]) -> list[Job]:
    """A cell that stands in several tables is done once, and equal training shares a run."""
    jobs: dict[str, Job] = {}
    for table in study.tables:
        for cell in (line.cell for line in table.lines):
            for index, (seed, numbers) in enumerate(cell.deal().items()):
                settings, key = cell.settings | {"seed": seed}, cell.key | {"seed": seed}
                name = f"{settings['system']}-{config.digest(training_settings(settings))[:8]}"
                job = jobs.setdefault(
                    str(key), Job(key, Run(folder / "runs" / name, settings), system_of)
                )
                job.timed |= table.timed and index == 0
                job.diagnosed |= bool(table.diagnostic)
                job.numbers = job.numbers if table.diagnostic else numbers
    return list(jobs.values())


def train(job: Job, stages: set[str], others: list[Run]) -> None:
    """Trains those stages of the job's run, on data copied from any other that has the same."""
    device.cache_compilations()
    request = config.Request(job.run.settings, frozenset(), job.run.folder)
    with run_folder.open_for_training(request, None, resume=True) as run:
        run.record(device.describe())
        alike = (other for other in others if _data(other.settings) == _data(run.settings))
        for shard in (shard for other in alike for shard in other.data_folder.glob("[0-9]*.npz")):
            if not (path := run.data_folder / shard.name).exists():
                with files.replacing(path) as scratch:
                    shutil.copyfile(shard, scratch)
        pipeline.fit(job.system, run, stages)


def _data(settings: Settings) -> Settings:
    kept = ("system", "seed", "data")
    return {name: value for name, value in settings.items() if name.split(".")[0] in kept}
