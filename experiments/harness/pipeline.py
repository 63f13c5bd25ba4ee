"""The commands, for any system: config → dataset → parameters → episodes → table."""

import functools
from collections.abc import Container
from pathlib import Path

from experiments.harness import datasets, device, evaluation, files, run_folder, train_loop
from experiments.harness.config import nest
from experiments.harness.errors import UserError
from experiments.harness.run_folder import Run
from experiments.harness.schema import Settings
from experiments.harness.system import DemoRequest, System, eval_agents
from experiments.harness.train_loop import Params


def train(system: System, run: Run) -> None:
    """Does whatever the run still lacks, and prints its result."""
    described = device.start()
    check_playable(system, run.settings)
    run.record(described)
    print(f"run: {run.folder}", flush=True)
    params, out = fit(system, run), run.eval_folder()
    results = _score(system, run, params, out)
    files.write(run.report_path, (out / "report.html").read_bytes())
    print(f"\n{results}\nreport: {run.report_path}")


def fit(system: System, run: Run, only: Container[str] | None = None) -> Params:
    """Trains the stages that the run lacks, or those of them that are named."""
    config = nest(run.settings)
    datasets.verify(run.data_folder)

    @functools.cache
    def dataset() -> datasets.Dataset:
        make_shard = functools.partial(system.collect, config)
        return datasets.collect(run.data_folder, system.shards(config), make_shard)

    params: Params = {}
    for stage in system.stages(config):
        if only is None or stage.name in only:
            if not train_loop.is_finished(run, stage):
                stage.train(run, dataset, dict(params))
            params[stage.name] = train_loop.trained_params(run, stage)
    return params


def is_trained(system: System, run: Run) -> bool:
    return all(train_loop.is_finished(run, stage) for stage in system.stages(nest(run.settings)))


def load_params(system: System, run: Run) -> Params:
    stages = system.stages(nest(run.settings))
    if not is_trained(system, run):
        raise UserError(f"Training in {run.folder} has not finished. {run_folder.HOW_TO_TRAIN}")
    return {stage.name: train_loop.trained_params(run, stage) for stage in stages}


def evaluate(system: System, run: Run, out: Path | None) -> None:
    device.start()
    if not system.offline:
        check_playable(system, run.settings)
    params, out = load_params(system, run), out or run.eval_folder()
    out.mkdir(parents=True, exist_ok=True)
    results = _score(system, run, params, out)
    print(f"\n{results}\nreport: {out / 'report.html'}")


def demo(system: System, run: Run, request: DemoRequest, out: Path) -> None:
    device.start()
    shown = system.demo(nest(run.settings), load_params(system, run), request)
    files.write(out, shown.gif)
    for name, value in (shown.facts | {"animation": out}).items():
        print(f"{name}: {value}")


def check_playable(system: System, settings: Settings) -> None:
    """Making an environment or an agent refuses a bad one, which must precede any long work."""
    if system.offline:
        system.offline.check(nest(settings))
        return
    for condition in system.schema.each_condition(settings):
        config = nest(settings | condition)
        system.environment(config)
        for name in eval_agents(config):
            system.agent(name, config, {})


def _score(system: System, run: Run, params: Params, out: Path) -> str:
    if system.offline:
        return system.offline.evaluate(run, params, out)
    return evaluation.evaluate(system, run, params, out)
