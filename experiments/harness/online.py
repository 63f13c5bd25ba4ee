"""Training in rounds: collect with the model as it stands, then fit it further to all the data."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

from experiments.harness import checkpoints, datasets, train_loop
from experiments.harness.datasets import Dataset
from experiments.harness.progress import progress, quiet
from experiments.harness.run_folder import Run
from experiments.harness.train_loop import Params, Stage

IF_DAMAGED = (
    "The model that collected it is gone, so it cannot be collected again. Move it away to go on"
    " without it, or pass --restart."
)


class Collector(Protocol):
    """Acts in an environment, where an episode may last for several rounds."""

    def collect(self, number: int, params: Any, earlier: dict[int, Dataset]) -> Dataset:
        """That round's shard. The parameters are None in the first round."""

    def joined(self, shards: dict[int, Dataset]) -> Dataset:
        """The rows to train on."""


@dataclasses.dataclass(frozen=True)
class Rounds:
    """A stage whose steps are split evenly among rounds, each of which adds one shard of data."""

    stage: Stage
    rounds: int
    collector: Callable[[], Collector]

    @property
    def name(self) -> str:
        return self.stage.name

    @property
    def steps(self) -> int:
        return self.stage.steps

    def train(self, run: Run, dataset: Callable[[], Dataset], earlier: Params) -> None:
        per_round, folder = self.steps // self.rounds, run.checkpoint_folder(self.name)
        first = train_loop.steps_done(run, self) // per_round
        collector, shards = self.collector(), datasets.read_each(run.data_folder)
        label = f"collecting and training {self.name}"
        with progress(label, self.rounds, "rounds", first) as advance, quiet():
            for number in range(first, self.rounds):
                if number not in shards:
                    done = train_loop.steps_done(run, self)
                    params = checkpoints.restore(folder, done)[0] if number else None
                    shards[number] = collector.collect(number, params, _up_to(shards, number))
                    run.record_own_code()
                    datasets.write(run.data_folder, number, shards[number])
                prepared = self.stage.prepare(collector.joined(_up_to(shards, number)), earlier)
                train_loop.fit(run, self.stage, prepared, until=(number + 1) * per_round)
                advance(1)


def _up_to(shards: dict[int, Dataset], last: int) -> dict[int, Dataset]:
    return {number: shards[number] for number in sorted(shards) if number <= last}
