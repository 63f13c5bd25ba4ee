"""Training in rounds: collect with the model as it stands, then fit it further to all the data."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from experiments.harness import checkpoints, datasets, train_loop
from experiments.harness.datasets import Dataset
from experiments.harness.progress import progress, quiet
from experiments.harness.run_folder import Run
from experiments.harness.train_loop import Params, Stage


@dataclasses.dataclass(frozen=True)
class Rounds:
    """A stage whose steps are split evenly among rounds, each of which adds one shard of data.

    `collect` takes the round's number and the parameters, which are None in the first round.
    """

    stage: Stage
    rounds: int
    collect: Callable[[int, Any], Dataset]

    @property
    def name(self) -> str:
        return self.stage.name

    @property
    def steps(self) -> int:
        return self.stage.steps

    def train(self, run: Run, dataset: Callable[[], Dataset], earlier: Params) -> None:
        per_round = self.steps // self.rounds
        first = train_loop.steps_done(run, self) // per_round
        with progress(
            f"collecting and training {self.name}", self.rounds, "rounds", first
        ) as advance:
            for number in range(first, self.rounds):
                with quiet():
                    make_shard = functools.partial(self._shard, run)
                    data = datasets.collect(run.data_folder, number + 1, make_shard)
                    prepared = self.stage.prepare(data, earlier)
                    train_loop.fit(run, self.stage, prepared, until=(number + 1) * per_round)
                advance(1)

    def _shard(self, run: Run, number: int) -> Dataset:
        done, folder = train_loop.steps_done(run, self), run.checkpoint_folder(self.name)
        return self.collect(number, checkpoints.restore(folder, done)[0] if number else None)
