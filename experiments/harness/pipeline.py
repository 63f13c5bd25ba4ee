"""The commands, for any system: config → dataset → parameters → episodes → table."""

import functools
from collections.abc import Container
from pathlib import Path

from experiments.harness import datasets, device, files, online, outputs, run_folder, train_loop
from experiments.harness.errors import UserError
from experiments.harness.robot import DemoRequest, as_robot
from experiments.harness.run_folder import Run
from experiments.harness.system import System
from experiments.harness.train_loop import Params


def check(system: System, run: Run) -> None:
    """Refuses a run that could not be trained or scored, before its folder is touched."""
    device.prepare()
    system.check(run, training=True)


def train(system: System, run: Run) -> None:
    """Does whatever the run still lacks, and prints its result."""
    run.record(device.start())
    print(f"run: {run.folder}", flush=True)
    params, out = fit(system, run), outputs.Folder(run.eval_folder())
    results = system.score(run, params, out)
    files.write(run.report_path, (out.path / "report.html").read_bytes())
    print(f"\n{results}\nreport: {run.report_path}")


def fit(system: System, run: Run, only: Container[str] | None = None) -> Params:
    """Collects and trains what the run lacks: all its stages, or those that are named."""
    config, folder, shards = run.config, run.data_folder, system.shards(run.config)
    stages = [stage for stage in system.stages(config) if only is None or stage.name in only]
    if unfinished := [stage for stage in stages if not train_loop.is_finished(run, stage)]:
        for stage in unfinished:
            stage.check(run)
        _begin(run, shards)
    advice = online.IF_DAMAGED if system.schema.online else datasets.COLLECTED_AGAIN
    present = datasets.read_each(folder, advice)

    @functools.cache
    def dataset() -> datasets.Dataset:
        own = datasets.collect(folder, present, shards, functools.partial(system.collect, config))
        return system.with_inherited(run, own) if run.parent else own

    params: Params = {}
    for stage in stages:
        if not train_loop.is_finished(run, stage):
            stage.train(run, dataset, dict(params))
        params[stage.name] = train_loop.trained_params(run, stage)
    if only is None and not present.keys() >= set(range(shards)):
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
    folder.check(system.result_files)
    system.check(run, training=False)
    results = system.score(run, load_params(system, run), folder)
    print(f"\n{results}\nreport: {folder.path / 'report.html'}")


def demo(system: System, run: Run, request: DemoRequest, out: Path) -> None:
    device.start()
    shown = as_robot(system).demo(run.config, load_params(system, run), request)
    files.write(out, shown.gif)
    for name, value in (shown.facts | {"animation": out}).items():
        print(f"{name}: {value}")


def _begin(run: Run, shards: int) -> None:
    """Takes in what the run needs from outside: the user's model, and an earlier run's data."""
    if run.has_own_model:
        run.copy_own_model()
        run.record_own_code()
    if run.parent:
        same_task = not run.schema.online or run.has_the_parents_task()
        datasets.inherit(run.parent.data_folder, run.data_folder, same_task)
        if run.collects_like(run.parent):
            datasets.copy_shards(run.parent.data_folder, run.data_folder, shards)
