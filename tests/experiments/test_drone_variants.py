"""The drone's variants, whose whole trainings are too slow for every run of the tests."""

import jax
import pandas as pd
import pytest

from experiments import api, systems
from experiments.harness import datasets
from experiments.harness.train_loop import Stage

GROUPS = {"drone_cloning": "drone", "drone_wind": "wind", "drone_relations": "relations"}
VARIANTS = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.xdist_group(x)) for name, x in GROUPS.items()]
)


@VARIANTS
def test_each_stage_has_a_loss_for_the_released_data_and_parameters(released, name):
    run, data = api.load(released(name)), datasets.read(released(name) / "data")
    for stage in run.system.stages(run.config):
        # Grounding's words have changed since, and test_relations.py trains those stages.
        if isinstance(stage, Stage) and (name != "drone_relations" or stage.name == "world_model"):
            key, params = jax.random.key(0), run.params[stage.name]
            fresh = jax.eval_shape(stage.init, key)["params"]
            assert jax.tree.structure(fresh) == jax.tree.structure(params["params"])
            loss, _ = jax.eval_shape(stage.loss, params, stage.prepare(data, run.params), key)
            assert loss.shape == ()


@pytest.mark.slow
@VARIANTS
def test_it_trains_and_reports_from_the_command_line(scripts, released, tmp_path, name):
    small = systems.schema(api.load(released(name)).settings["system"]).toy | {"eval.episodes": 4}
    flags = (f"--config.{field}={value}" for field, value in small.items())
    scripts.run("train_wm", f"--config={name}", f"--workdir={tmp_path}", *flags)
    rows = pd.read_csv(tmp_path / "eval/val/episodes.csv")
    assert "/4; " in (tmp_path / "report.html").read_text() and set(rows["episode"]) == set(
        range(4)
    )
