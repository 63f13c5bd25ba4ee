"""Training in rounds: collect with the models as they stand, then fit them to all the data."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from envs.protocol import Agent, Environment
from experiments.harness import collection, datasets, train_loop
from experiments.harness.datasets import Dataset
from experiments.harness.progress import progress, quiet
from experiments.harness.run_folder import Run
from experiments.harness.train_loop import Params, Stage

IF_DAMAGED = (
    "The model that collected it is gone, so it cannot be collected again. Move it away to go on"
    " without it, or pass --restart."
)


class _InRounds(NamedTuple):
    """One of the stages, as the pipeline sees it. To train it is to train them all."""

    name: str
    steps: int
    check: Callable[[Run], None]
    train: Callable[[Run, Callable[[], Dataset], Params], None]


@dataclasses.dataclass(frozen=True)
class Rounds:
    """Each round adds a shard of `data.steps` / `data.rounds` steps, then fits every stage."""

    stages: Sequence[Stage]  # Their steps are split evenly among the rounds.
    environment: Callable[[], Environment]
    actor: Callable[[Params], Agent]  # It is given the stages that have parameters so far.

    def each_stage(self) -> list[Any]:
        return [
            _InRounds(stage.name, stage.steps, stage.check, self.train) for stage in self.stages
        ]

    def train(self, run: Run, dataset: Callable[[], Dataset], earlier: Params) -> None:
        rounds, total = run.settings["data.rounds"], run.settings["data.steps"]
        first = min(train_loop.steps_done(run, each) * rounds // each.steps for each in self.stages)
        shards, inherited = datasets.read_each(run.data_folder), datasets.inherited(run.data_folder)
        collector = collection.Collector(self.environment(), run.settings["seed"], inherited)
        label = f"collecting and training {', '.join(stage.name for stage in self.stages)}"
        with progress(label, rounds, "rounds", first) as advance, quiet():
            for number in range(first, rounds):
                so_far = {index: shards[index] for index in sorted(shards) if index <= number}
                if number not in shards:
                    steps = range(total * number // rounds, total * (number + 1) // rounds)
                    actor = self.actor(earlier | self._latest(run))
                    so_far[number] = shards[number] = collector.collect(actor, steps, so_far)
                    run.record_own_code()
                    datasets.write(run.data_folder, number, shards[number])
                rows, fitted = collection.with_inherited(so_far, inherited), dict(earlier)
                for stage in self.stages:
                    data, last = stage.prepare(rows, fitted), (number + 1) * stage.steps // rounds
                    fitted[stage.name] = train_loop.fit(run, stage, data, until=last)
                advance(1)

    def _latest(self, run: Run) -> Params:
        """Before its first checkpoint, a run acts by its parent's models if they know its task."""
        is_new = not train_loop.steps_done(run, self.stages[0])
        source = run.parent if is_new and run.parent and run.has_the_parents_task() else run
        found = {stage.name: train_loop.latest_params(source, stage) for stage in self.stages}
        return {name: params for name, params in found.items() if params}
