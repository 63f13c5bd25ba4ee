"""The commands, for any system: config → dataset → parameters → episodes → table."""

import functools
from collections.abc import Container
from pathlib import Path

from experiments.harness import (
    datasets,
    device,
    evaluation,
    files,
    online,
    outputs,
    run_folder,
    train_loop,
)
from experiments.harness.config import nest
from experiments.harness.errors import UserError
from experiments.harness.run_folder import Run
from experiments.harness.schema import Settings
from experiments.harness.system import DemoRequest, System, eval_agents
from experiments.harness.train_loop import Params


def train(system: System, run: Run) -> None:
    """Does whatever the run still lacks, and prints its result."""
    run.record(device.start())
    print(f"run: {run.folder}", flush=True)
    params, out = fit(system, run), outputs.Folder(run.eval_folder())
    results = _score(system, run, params, out)
    files.write(run.report_path, (out.path / "report.html").read_bytes())
    print(f"\n{results}\nreport: {run.report_path}")


def fit(system: System, run: Run, only: Container[str] | None = None) -> Params:
    """Collects and trains what the run lacks: all its stages, or those that are named."""
    config, folder = run.config, run.data_folder
    advice = online.IF_DAMAGED if system.schema.online else datasets.COLLECTED_AGAIN
    present, shards = set(datasets.read_each(folder, advice)), system.shards(config)

    @functools.cache
    def dataset() -> datasets.Dataset:
        return datasets.collect(folder, shards, functools.partial(system.collect, config))

    params: Params = {}
    for stage in system.stages(config):
        if only is None or stage.name in only:
            if not train_loop.is_finished(run, stage):
                stage.train(run, dataset, dict(params))
            params[stage.name] = train_loop.trained_params(run, stage)
    if only is None and not present.issuperset(range(shards)):
        dataset()
    return params


def is_trained(system: System, run: Run) -> bool:
    return all(train_loop.is_finished(run, stage) for stage in system.stages(run.config))


def load_params(system: System, run: Run) -> Params:
    if not is_trained(system, run):
        raise UserError(f"Training in {run.folder} has not finished. {run_folder.HOW_TO_TRAIN}")
    stages = system.stages(run.config)
    return {stage.name: train_loop.trained_params(run, stage) for stage in stages}


def evaluate(system: System, run: Run, out: Path | None) -> None:
    device.start()
    folder = outputs.chosen(out, run.eval_folder())
    folder.check(system.offline.files if system.offline else evaluation.FILES)
    if not system.offline:
        check_playable(system, run.settings)
    results = _score(system, run, load_params(system, run), folder)
    print(f"\n{results}\nreport: {folder.path / 'report.html'}")


def demo(system: System, run: Run, request: DemoRequest, out: Path) -> None:
    device.start()
    shown = system.demo(run.config, load_params(system, run), request)
    files.write(out, shown.gif)
    for name, value in (shown.facts | {"animation": out}).items():
        print(f"{name}: {value}")


def check_playable(system: System, settings: Settings) -> None:
    """Making an environment or an agent refuses a bad one, which must precede any long work."""
    device.prepare()
    if system.offline:
        system.offline.check(nest(settings))
        return
    for condition in system.schema.each_condition(settings):
        config = nest(settings | condition)
        system.environment(config)
        for name in eval_agents(config):
            system.agent(name, config, {})


def _score(system: System, run: Run, params: Params, out: outputs.Folder) -> str:
    if system.offline:
        return system.offline.evaluate(run, params, out)
    return evaluation.evaluate(system, run, params, out)
