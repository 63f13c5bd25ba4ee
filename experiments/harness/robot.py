"""A system that has an environment, and is scored and shown by playing episodes in it."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import pandas as pd
from ml_collections import ConfigDict

from envs.protocol import Agent, Environment
from experiments.harness import evaluation, runner
from experiments.harness.drivers import Tick
from experiments.harness.errors import UserError
from experiments.harness.outputs import Folder
from experiments.harness.report import Section
from experiments.harness.run_folder import Run
from experiments.harness.system import System, eval_agents, eval_key, eval_slots
from experiments.harness.train_loop import Params


class DemoRequest(NamedTuple):
    """The demo's flags."""

    agent: str
    episode: int | None = None
    say: str | None = None
    scene: str | None = None


class Played(NamedTuple):
    """One recorded episode."""

    env: Any
    name: str  # The agent's.
    agent: Agent
    row: dict[str, Any]
    ticks: Tick


class Demo(NamedTuple):
    facts: dict[str, Any]  # Printed a line each.
    gif: bytes


def _successes(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.set_index("episode")[["success"]].dropna()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Robot(System):
    result_files: ClassVar[Sequence[str]] = evaluation.FILES

    environment: Callable[[ConfigDict], Environment]
    columns: Callable[[pd.DataFrame], dict[str, Any]] = lambda rows: {}  # Of the result table.
    sections: Callable[["Robot", Run, Params], Iterable[Section]] = lambda *_: ()  # Of the report.
    show: Callable[[ConfigDict, Played], Demo]
    obey: Callable[["Robot", ConfigDict, Params, DemoRequest], Demo] | None = None  # For --say.
    # Independent yes-or-no outcomes for statistical tests: a column a measure, a row a scene.
    trials: Callable[[pd.DataFrame], pd.DataFrame] = _successes
    # Closes what its environments hold open, such as a connection to a robot.
    close: Callable[[], None] = lambda: None
    # Whether two processes may each have an environment of that config open.
    is_shareable: Callable[[ConfigDict], bool] = lambda config: True

    def check(self, run: Run, training: bool) -> None:
        """Making an environment or an agent refuses a bad one."""
        for condition in self.schema.each_condition(run.settings):
            config = run.under(condition).config
            self.environment(config)
            for name in eval_agents(config):
                self.agent(name, config, {})

    def score(self, run: Run, params: Params, out: Folder) -> str:
        return evaluation.evaluate(self, run, params, out)

    def replay(
        self, config: ConfigDict, params: Params, name: str, numbers: Iterable[int], env: Any = None
    ) -> list[Played]:
        """Records episodes at the batch size that scored them, so that their rows repeat."""
        env, agent = env or self.environment(config), self.agent(name, config, params)
        recorded = runner.record(env, agent, eval_key(config), numbers, eval_slots(config))
        return [Played(env, name, agent, *each) for each in recorded]

    def demo(self, config: ConfigDict, params: Params, request: DemoRequest) -> Demo:
        if request.say is None and request.scene is None:
            (played,) = self.replay(config, params, request.agent, [request.episode or 0])
            facts, gif = self.show(config, played)
            row = {name: played.row[name] for name in ("episode", "outcome", "steps")}
            return Demo({"agent": request.agent} | row | facts, gif)
        if self.obey is None:
            raise UserError("--say and --scene are for the drone's planners. Replay an --episode.")
        if request.say is None:
            raise UserError('--scene needs a sentence too, as in --say="Go to the red box".')
        return self.obey(self, config, params, request)


def as_robot(system: System) -> Robot:
    if not isinstance(system, Robot):
        raise UserError(
            "A run trained from logs has no environment to play in. Score it with evaluate.py or"
            " a table's diagnostic, or control your robot through experiments.api."
        )
    return system
