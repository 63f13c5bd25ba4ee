"""The learned parts of the two harder drone tasks."""

import chex
import jax
import numpy as np
import pytest

from envs.drone import wind_task
from envs.drone.relations import corpus
from envs.protocol import split_key
from experiments import systems
from experiments.harness import pipeline, runner
from experiments.harness.errors import UserError
from experiments.harness.run_folder import Run
from experiments.inputs import text_encoder
from experiments.systems.drone import data
from experiments.systems.drone.relations import agents, demo, language
from experiments.systems.drone.wind import training

KEY = split_key("val", 0)
WIND = pytest.mark.parametrize("project", ["drone.wind"], indirect=True)
RELATIONS = pytest.mark.parametrize("project", ["drone.relations"], indirect=True)


def fitted(project, folder, stages, **overrides):
    run = Run(folder, project.settings(**overrides))
    run.record("cpu")
    return run.config, pipeline.fit(systems.load(project.system), run, stages)


@WIND
def test_the_ensemble_infers_the_conditions_that_summed_commands_miss(project, tmp_path):
    overrides = {"data.flights": 192, "train.dynamics_steps": 800, "train.checkpoint_every": 800}
    config, params = fitted(project, tmp_path, ["dynamics"], **overrides)
    agent = systems.load("drone.wind").agent("latent", config, params)
    flights = data.fly(KEY, range(16), wind_task.Explorer(), wind_task.WindEnv())
    rows = data.stretch_starts(flights, 13)[::10] + 5
    past, ahead = rows[:, None] + np.arange(-4, 1), rows[:, None] + np.arange(8)
    history = training.History(
        sensed=training.sensed(flights["state"])[past], action=flights["action"][past - 1]
    )
    paths = jax.jit(jax.vmap(agent.imagine))(history, flights["action"][ahead][:, None])
    moved = (flights["position"][rows + 8] - flights["position"][rows])[:, :2]
    learned, summed = (
        np.median(np.linalg.norm(predicted - moved, axis=-1))
        for predicted in (paths.mean(1)[:, 0, -1], 0.2 * flights["action"][ahead, :2].sum(1))
    )
    assert learned < 0.35 * summed


def test_each_slot_meets_its_own_swept_wind():
    envs = [wind_task.WindEnv(wind_min=speed, wind_max=speed) for speed in (0.25, 1.0)]
    asked = [(variant, number) for number in range(3) for variant in range(2)]
    played = list(runner.play_variants(envs, 2 * [wind_task.Expert()], KEY, asked, slots=4))
    assert sorted((each.variant, each.row["episode"]) for each in played) == sorted(asked)
    assert all(
        each.row["wind_m_s"] == pytest.approx(envs[each.variant].wind_max) for each in played
    )


@RELATIONS
def test_free_wording_is_read_and_other_sentences_are_declined(project, tmp_path):
    overrides = {"train.tagger_steps": 1200, "train.checkpoint_every": 1200}
    config, params = fitted(project, tmp_path, ["encoder", "tagger"], **overrides)
    assert demo._read(config, params, "Head for the crimson column.").target.looks.tolist() == [
        [True, True],
        *3 * [[False, False]],
    ]
    for text in (
        "Do not fly to the red box",
        "Where is the cylinder?",
        "Go to the purple one",
        "?",
    ):
        with pytest.raises(UserError, match="Not flying"):
            demo._read(config, params, text)
    found = language.read_corpus(config, params)
    truth = corpus.stacked([each.query for each in corpus.sentences("val")])
    same = [
        (a == b).reshape(len(a), -1).all(-1)
        for a, b in zip(*map(jax.tree.leaves, (found, truth)), strict=True)
    ]
    plain = np.array([s.plain and s.kind in corpus.ANSWERABLE for s in corpus.sentences("val")])
    assert np.all(same, axis=0)[plain].mean() > 0.9


@RELATIONS
def test_a_sentence_reaches_the_motors_only_as_a_choice_of_target(project):
    system, config, params = project.load()
    agent, env = system.agent("latent", config, params), system.environment(config)
    first_look = jax.jit(
        lambda: env.observe(env.reset(env.init(1), np.ones(1, bool), np.zeros(1, int), KEY))
    )
    seen, act = jax.tree.map(lambda leaf: leaf[0], first_look()), jax.jit(agents.Grounded.act)
    chosen = agent.init(KEY)[0], np.int32(2)
    chex.assert_trees_all_equal(
        *(act(agent, chosen, seen.replace(sentence=np.int32(n)), KEY) for n in (0, 1))
    )


def test_an_unusable_text_encoder_is_named(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="must hold tokenizer"):
        text_encoder.load(str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"Cannot get .* 'no/model'.*\n.*name a folder"):
        text_encoder.load("no/model")
