"""The commands, for any system: config → dataset → parameters → episodes → table."""

import functools
from collections.abc import Container
from pathlib import Path

from experiments.harness import datasets, device, evaluation, files, run_folder, train_loop
from experiments.harness.config import nest
from experiments.harness.errors import UserError
from experiments.harness.run_folder import Run
from experiments.harness.system import DemoRequest, System
from experiments.harness.train_loop import Params


def train(system: System, run: Run) -> None:
    """Does whatever the run still lacks, and prints its result."""
    _check_environments(system, run)
    run.record(device.start())
    print(f"run: {run.folder}", flush=True)
    params, out = fit(system, run), run.eval_folder()
    results = evaluation.evaluate(system, run, params, out)
    files.write(run.report_path, (out / "report.html").read_bytes())
    print(f"\n{results}\n\nepisodes: {out / 'episodes.csv'}\nreport: {run.report_path}")


def fit(system: System, run: Run, only: Container[str] | None = None) -> Params:
    """Trains the stages that the run lacks, or those of them that are named."""
    config = nest(run.settings)
    datasets.verify(run.data_folder)
    make_shard = functools.partial(system.collect, config)
    dataset: datasets.Dataset = {}
    params: Params = {}
    for stage in system.stages(config):
        if only is not None and stage.name not in only:
            continue
        if train_loop.is_finished(run, stage):
            pass
        elif isinstance(stage, train_loop.Calibration):
            train_loop.calibrate(run, stage, params)
        else:
            dataset = dataset or datasets.collect(
                run.data_folder, system.shards(config), make_shard
            )
            train_loop.fit(run, stage, stage.prepare(dataset, dict(params)))
        params[stage.name] = train_loop.trained_params(run, stage)
    return params


def load_params(system: System, run: Run) -> Params:
    stages = system.stages(nest(run.settings))
    if not all(train_loop.is_finished(run, stage) for stage in stages):
        raise UserError(f"Training in {run.folder} has not finished. {run_folder.HOW_TO_TRAIN}")
    return {stage.name: train_loop.trained_params(run, stage) for stage in stages}


def evaluate(system: System, run: Run, out: Path | None) -> None:
    _check_environments(system, run)
    device.start()
    params, out = load_params(system, run), out or run.eval_folder()
    out.mkdir(parents=True, exist_ok=True)
    results = evaluation.evaluate(system, run, params, out)
    print(f"\n{results}\n\nepisodes: {out / 'episodes.csv'}\nreport: {out / 'report.html'}")


def demo(system: System, run: Run, request: DemoRequest, out: Path) -> None:
    device.start()
    shown = system.demo(nest(run.settings), load_params(system, run), request)
    files.write(out, shown.gif)
    for name, value in (shown.facts | {"animation": out}).items():
        print(f"{name}: {value}")


def _check_environments(system: System, run: Run) -> None:
    """Making an environment refuses one that cannot be played, which must precede any long work."""
    for condition in system.schema.each_condition(run.settings):
        system.environment(nest(run.settings | condition))
