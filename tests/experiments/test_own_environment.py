"""A user's environment: how it is opened, played, learned from and refused."""

import json
import re
import shutil
from pathlib import Path

import chex
import gymnasium
import numpy as np
import optax
import pandas as pd
import pytest

from envs.outside import instances
from envs.protocol import split_key
from experiments import api, systems
from experiments.harness import collection, config, datasets, episodes, options, runner
from experiments.harness.errors import UserError
from experiments.harness.online import Rounds
from experiments.harness.run_folder import Run
from experiments.harness.train_loop import Stage, is_finished
from experiments.systems.generic import online, tasks

CARTS = Path(__file__).with_name("carts.py")
# One model and one planner for every test here, so that they compile once.
SMALL = (
    "data.time_limit=0 data.steps=480 data.rounds=2 data.planner.horizon=8 planner.horizon=8"
    " model.members=5 model.width=16 model.depth=2 train.steps=600 train.guide_horizon=0"
    " eval.episodes=6"
)
LONG_EPISODES = {"data.time_limit": 100, "data.steps": 120, "data.rounds": 3}

pytestmark = pytest.mark.xdist_group("own")


def settings(name, options="", **more):
    own = {"data.env_id": f"{CARTS}:{name}-v0", "data.env_options": options}
    return dict(each.split("=") for each in SMALL.split()) | own | more


def flags(workdir, *arguments, **more):
    fields = (f"--config.{name}={value}" for name, value in settings(*arguments, **more).items())
    return "--config=gym", f"--workdir={workdir}", *fields


def configured(*arguments, **more):
    return config.nest(config.load("gym", settings(*arguments, **more), systems.schema).settings)


def collector(cfg):
    return collection.Collector(tasks.environment(cfg), cfg.seed, [])


def collected(cfg, interrupted=False):
    shards, acting = {}, collector(cfg)
    for number in range(cfg.data.rounds):
        acting = collector(cfg) if interrupted else acting
        steps = range(*(cfg.data.steps * n // cfg.data.rounds for n in (number, number + 1)))
        shards[number] = acting.collect(online.agent("random", cfg, {}), steps, dict(shards))
    return shards


def returns(run):
    return pd.read_csv(run / "eval/val/episodes.csv").groupby("agent")["return"].mean()


@pytest.fixture(scope="module")
def plain(scripts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rail") / "run"
    scripts.call("train_wm", *flags(folder, "Rail"))
    return folder


def test_one_instance_serves_a_whole_command_whatever_the_batch(scripts, plain, tmp_path):
    scripts.call("train_wm", *flags(tmp_path, "OnePort"), "--config.eval.batch_size=6")
    instances.close_all()
    assert gymnasium.spec("OnePort-v0").entry_point.events == ["open", "close"]
    assert returns(tmp_path).equals(returns(plain))
    assert returns(plain)["planner"] > 0.3 * returns(plain)["random"]


def test_more_instances_give_the_same_rows(scripts, plain, tmp_path):
    more = {"eval.instances": 4, "eval.agents": "random"}
    scripts.call("evaluate", *flags(plain, "Rail", **more), f"--out={tmp_path}")
    assert len(instances._OPEN) == 4
    rows = pd.read_csv(tmp_path / "episodes.csv")
    assert rows["return"].mean() == pytest.approx(returns(plain)["random"])


@pytest.mark.parametrize(("options", "scale"), [("origin=5400000.0", 1), ("scale=1e-7", 1e-7)])
def test_a_far_origin_or_a_tiny_reward_changes_nothing(scripts, plain, tmp_path, options, scale):
    printed = scripts.call("train_wm", *flags(tmp_path, "Rail", options)).stdout
    assert returns(tmp_path)["random"] == pytest.approx(scale * returns(plain)["random"], rel=1e-5)
    assert returns(tmp_path)["planner"] == pytest.approx(scale * returns(plain)["planner"], rel=0.2)
    shown = next(line for line in printed.splitlines() if line.startswith("random")).split()[1]
    assert float(shown) == pytest.approx(returns(tmp_path)["random"], rel=0.01)


def test_episodes_run_across_rounds_and_are_replayed_after_an_interruption(capsys):
    cfg = configured("Rail", **LONG_EPISODES)
    rows = collection.joined(shards := collected(cfg))
    assert np.flatnonzero(rows["last"]).tolist() == [99] and len(rows["state"]) == 120
    np.testing.assert_array_equal(rows["state"][1:100], rows["next_state"][:99])
    chex.assert_trees_all_equal(collected(cfg, interrupted=True), shards)
    assert not capsys.readouterr().err


def test_each_round_fits_every_stage_in_turn_and_the_next_acts_by_them(tmp_path):
    cfg, seen = configured("Rail", **LONG_EPISODES), []

    def stage(name, target):
        """Each of its steps sets its parameter to the target."""

        def loss(params, wanted, key):
            return (params["x"] - wanted) ** 2 / 2, {}

        return Stage(name, 3, optax.sgd(1.0), lambda key: {"x": 0.0}, target, loss)

    def actor(params):
        seen.append({name: float(own["x"]) for name, own in params.items()})
        return online.agent("random", cfg, {})

    stages = [
        stage("rows", lambda rows, earlier: float(len(rows["state"]))),
        stage("twice", lambda rows, earlier: 2 * earlier["rows"]["x"]),
    ]
    (run := Run(tmp_path, config.flatten(cfg.to_dict()))).record("cpu")
    Rounds(stages, lambda: tasks.environment(cfg), actor).each_stage()[0].train(run, dict, {})
    assert seen == [{}, {"rows": 40, "twice": 80}, {"rows": 80, "twice": 160}]
    assert all(is_finished(run, each) for each in stages)


def test_an_episode_that_cannot_be_replayed_is_left_and_that_is_said(capsys):
    cfg = configured("Unseeded", **LONG_EPISODES)
    rows = collection.joined(collected(cfg, interrupted=True))
    assert np.bincount(rows["episode"]).tolist() == [0, 40, 40, 40]
    assert "a new one starts" in capsys.readouterr().err


def test_a_failed_episode_leaves_the_data_even_from_an_earlier_round():
    cfg = configured("Rail", "fails_at=25", **{"data.steps": 400, "data.rounds": 40})
    rows = collection.joined(shards := collected(cfg))
    assert len(np.concatenate([shard["failed"] for shard in shards.values()])) >= 3
    assert np.isfinite(rows["next_state"]).all()
    assert set(np.unique(rows["episode"], return_counts=True)[1][:-1]) == {30}


def test_a_failed_episode_never_raises_the_mean_and_is_counted(scripts, tmp_path):
    printed = scripts.call("train_wm", *flags(tmp_path, "Rail", "fails_at=3")).stdout
    rows = pd.read_csv(tmp_path / "eval/val/episodes.csv").query("agent == 'random'")
    failed = rows["outcome"] == "sim_error"
    result = json.loads((tmp_path / "eval/val/summary.json").read_text())["results"][1]
    assert 0 < failed.sum() == result["sim_error"] < 6 and "ended in sim_error" in printed
    assert result["return"]["mean"] < rows["return"][~failed].mean()


@pytest.mark.parametrize("key", ["is_success", "success"])
def test_reported_success_is_scored(key):
    cfg = configured("Rail", f"reports={key}")
    env, agent = tasks.environment(cfg), online.agent("random", cfg, {})
    played = runner.record(env, agent, split_key("val", 0), range(12), 1)
    said = pd.DataFrame([row for row, _ in played])
    rows, silent = episodes.with_success([said, said[said["success"].isna()]])
    assert set(silent["success"]) == {0}
    cfg.eval.use_success = False
    assert {
        row["success"]
        for row, _ in runner.record(
            tasks.environment(cfg), agent, split_key("val", 0), range(12), 1
        )
    } == {None}
    assert rows["success"].tolist() == [int((t.after[:, 0] > 0).any()) for _, t in played]
    assert set(rows["success"]) == {0, 1}


def test_a_dict_of_observations_is_the_same_as_their_vector(scripts, plain, tmp_path):
    chex.assert_trees_all_equal(collected(configured("InParts")), collected(configured("Rail")))
    scripts.call("train_wm", *flags(tmp_path, "InParts", **{"eval.episodes": 1}))
    agents = [api.load(run).agent() for run in (tmp_path, plain)]
    assert agents[0]({"b": {"speed": 0.1}, "a": [[0.5]]}) == agents[1]([0.5, 0.1])


def test_options_are_read_as_people_type_them():
    typed = 'mass=2.0, damped=FALSE, size = (1, 2); name="a b" model=cart.xml,'
    read = {"mass": 2.0, "damped": False, "size": (1, 2), "name": "a b", "model": "cart.xml"}
    assert options.keywords(typed) == read


def test_a_file_that_the_options_name_is_watched(tmp_path):
    seen = set()
    for text in ("light", "heavy"):
        (tmp_path / "cart.xml").write_text(text)
        own = config.load("gym", {"data.env_options": f"model={tmp_path}/cart.xml"}, systems.schema)
        seen.add(str(own.schema.inputs(own.settings)))
    assert len(seen) == 2


def test_two_files_may_not_register_one_id(tmp_path):
    tasks.environment(configured("Rail"))
    other = shutil.copy(CARTS, tmp_path / "other.py")
    with pytest.raises(UserError, match="both register Rail-v0"):
        tasks.environment(configured("Rail", **{"data.env_id": f"{other}:Rail-v0"}))


def test_arguments_reach_the_constructor():
    rewards = [collected(configured(*x))[0]["reward"] for x in (["Heavy", "mass=2"], ["Rail"])]
    np.testing.assert_allclose(rewards[0], 2 * rewards[1])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Heavy", "argument: 'mass'.*data.env_options"),
        ("FourValues", "step must return the 5 values"),
        ("BareReset", "reset must return the 2 values"),
        ("TooShort", "observation of 1 numbers, and its observation_space has 2"),
        ("VectorReward", "as reward, which must be one number"),
        ("Raises", r"carts.py, line \d+: ZeroDivisionError"),
        ("Boundless", r"bounds -1e\+30 and 1e\+30"),
        ("Missing", "`Missing` doesn't exist"),
    ],
)
def test_a_faulty_environment_is_refused_and_the_old_run_stays(
    scripts, plain, tmp_path, name, cause
):
    run = shutil.copytree(plain, tmp_path / "run")
    message = scripts.call("train_wm", *flags(run, name), "--restart", status=2).stderr
    assert re.search(cause, message) and len(message.splitlines()) == 1
    assert returns(run).equals(returns(plain)) and list(tmp_path.iterdir()) == [run]


def test_a_damaged_shard_is_named_and_the_advice_works(scripts, plain, tmp_path):
    run = shutil.copytree(plain, tmp_path / "run")
    (run / "data/00001.npz").write_bytes(b"damaged")
    assert "to go on without it" in scripts.call("train_wm", *flags(run, "Rail"), status=2).stderr
    (run / "data/00001.npz").unlink()
    scripts.call("train_wm", *flags(run, "Rail"), "--config.eval.episodes=2")


def test_runs_that_differ_in_their_model_each_collect_their_own(scripts, tmp_path):
    (sweep := tmp_path / "sweep.py").write_text(
        "from ml_collections import ConfigDict\ndef get_config():\n"
        "    return ConfigDict({'base': 'gym', 'grid': {'train': {'weight_decay': (0.02, 5.0)}}})"
    )
    own = flags(tmp_path / "sweep", "Rail", **{"eval.agents": "planner"})[1:]
    scripts.call("sweep", f"--config={sweep}", *own)
    first, second = map(datasets.read_each, tmp_path.glob("sweep/runs/*/data"))
    assert [np.array_equal(first[n]["action"], second[n]["action"]) for n in (0, 1)] == [
        True,
        False,
    ]


@pytest.mark.parametrize("package", ["my_robot", "envs"])
def test_an_edit_anywhere_in_the_users_package_is_never_missed(scripts, plain, tmp_path, package):
    """The package may have a name of ours. Its environment loads late, and reads a file."""
    (folder := tmp_path / package).mkdir()
    (folder / "__init__.py").write_text(
        "import gymnasium\n"
        f"gymnasium.register('Own-v0', '{package}.rail:Own', max_episode_steps=30)"
    )
    (folder / "rail.py").write_text(
        CARTS.read_text().partition("class OnePort")[0] + "import json, pathlib\n"
        "FILE = pathlib.Path(__file__).with_name('rail.json')\n"
        "def Own(): return Rail(**json.loads(FILE.read_text()))"
    )
    (folder / "rail.json").write_text("{}")
    own = flags("run", "Rail", **{"data.env_id": f"{package}:Own-v0", "eval.agents": "random"})
    scripts.run("train_wm", *own, cwd=tmp_path)
    assert returns(tmp_path / "run")["random"] == returns(plain)["random"]

    edited = "rail.json" if package == "envs" else "rail.py"
    text = (folder / edited).read_text()
    (folder / edited).write_text(text.replace("{}", '{"scale": 2}').replace("=1.0", "=2.00"))
    assert f"{edited} has changed" in scripts.run("train_wm", *own, cwd=tmp_path, status=2).stderr
    scripts.run("evaluate", *own, cwd=tmp_path)
    assert returns(tmp_path / "run")["random"] == pytest.approx(2 * returns(plain)["random"])


def test_a_copied_run_makes_its_agent_without_its_simulator(plain, tmp_path):
    run = shutil.copytree(plain, tmp_path / "run")
    manifest = (run / "config.json").read_text()
    (run / "config.json").write_text(manifest.replace(str(CARTS), "nowhere.py"))
    assert api.load(run).agent()([0.9, 0.0]) == api.load(plain).agent()([0.9, 0.0]) < 0


def test_the_api_takes_any_numbers_and_refuses_other_shapes(plain):
    agent = api.load(plain).agent()
    expected = agent(np.array([1.0, 0.0], np.float32))
    for same in ([1, 0], (1, 0.0), np.array([1, 0]), np.array([True, False])):
        agent.reset()
        assert agent(same) == expected
    for wrong in (
        0.5,
        [0.5],
        [1, 2, 3],
        np.zeros((4, 2)),
        [[1, 2]],
        ["a", "b"],
        None,
        {"x": 1, "v": 0},
    ):
        with pytest.raises(api.UserError, match="must be 2 numbers"):
            agent(wrong)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"model.width": 4096, "model.depth": 16}, "weights, and the limit"),
        ({"model.members": 200, "train.batch_size": 16384}, "activations, and the limit"),
        ({"data.env_options": "2.0"}, "arguments by name"),
        ({"data.env_options": "gains=dict(p=1, d=2)"}, "Python literals"),
    ],
)
def test_settings_past_a_limit_are_refused(overrides, cause):
    with pytest.raises(UserError, match=cause):
        config.load("gym", overrides | {"eval.episodes": 1}, systems.schema)
