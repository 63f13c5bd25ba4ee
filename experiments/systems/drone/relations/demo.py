"""One flight on request: a replayed episode, or a user's own sentence, grounded in a scene."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from envs.drone import scenes, sentences, task
from envs.drone.relations import corpus, queries, reading
from envs.drone.relations.queries import Query
from envs.drone.relations.task import RelationsEnv
from experiments.harness import drivers
from experiments.harness.errors import UserError
from experiments.harness.robot import Demo, DemoRequest, Played, Robot
from experiments.harness.system import eval_key
from experiments.harness.train_loop import Params
from experiments.systems.drone import demo as plain
from experiments.systems.drone.relations import agents, language

_SEARCHED = range(0, 128, 2)  # One episode of each pair.


def environment(config: ConfigDict) -> RelationsEnv:
    """Under the first kind of sentence listed."""
    kind = config.env.sentences.split(",")[0]
    return RelationsEnv(
        split=config.eval.split,
        answerable=kind != "unanswerable",
        plain=kind == "plain",
        floor_tint=config.data.floor_tint,
    )


def show(config: ConfigDict, played: Played) -> Demo:
    said = " ".join(corpus.sentences(config.eval.split)[played.row["sentence"]].words)
    facts, gif = plain.show(config, played, f"“{said}”")
    return Demo({"sentence": said} | facts, gif)


def obey(robot: Robot, config: ConfigDict, params: Params, request: DemoRequest) -> Demo:
    name, key, env = request.agent, eval_key(config), environment(config)
    if name not in ("latent", "dictionary"):
        raise UserError(
            f"Only latent and dictionary read a sentence of yours. Give {name} an --episode."
        )

    query = _read(config, params, request.say or "", name)
    world_key = drivers.world_and_agent_keys(key)[0]

    def scene_and_fit(number: jax.Array) -> tuple[scenes.Scene, jax.Array]:
        scene = env.draw_mission(world_key, number)[0].scene
        fits, clear = queries.clear_answers(jax.device_put(query), queries.pillars_of(scene))
        return scene, clear & (fits.sum() == 1)

    if request.scene is None:
        scene, episode = plain.find_scene(scene_and_fit, _SEARCHED, request.episode)
    else:
        scene, episode = plain.parse_scene(request.scene, scenes.CROWD), request.episode or 0
    pilot = agents.grounded(config, params, corpus.stacked([query]))
    mission = task.Mission(scene=scene, target=jnp.int32(0), sentence=jnp.int32(0))
    env = env.replace(mission=mission, answerable=True)
    pillars = agents.perceived(plain.first_look(pilot, env, episode, world_key))
    colour = queries.chosen(query, jax.device_get(pillars), config.planner.tie_m)
    if isinstance(colour, str):
        plain.decline(colour)
    if colour not in np.asarray(scene.colour):
        plain.decline(f"perception reports a {scenes.COLOURS[colour]} pillar that the scene lacks")
    env = env.replace(
        mission=dataclasses.replace(mission, target=jnp.argmax(scene.colour == colour))
    )
    return plain.fly_as_told(config, env, pilot, episode, request)


def _read(config: ConfigDict, params: Params, text: str, agent: str = "latent") -> Query:
    words = reading.split_words(text[: sentences.MAX_CHARACTERS + 1])
    if len(text) > sentences.MAX_CHARACTERS or not 0 < len(words) <= language.MAX_WORDS:
        plain.decline(f"a sentence has from 1 to {language.MAX_WORDS} words")
    if agent == "dictionary":
        query = language.look_up(words)
    else:
        (query,) = language.read(config, params, [words])
    return plain.decline(query) if isinstance(query, str) else query
