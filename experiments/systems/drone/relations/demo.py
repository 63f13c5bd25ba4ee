"""One flight on request: a replayed episode, or a user's own sentence, grounded in a scene."""

import dataclasses
from typing import NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import scenes, sentences, task
from envs.drone.relations import corpus, queries, reading
from envs.drone.relations.queries import BETWEEN, NOWHERE, Pillars, Query
from envs.drone.relations.task import RelationsEnv
from experiments.harness import drivers, runner
from experiments.harness.errors import UserError
from experiments.harness.system import Demo, DemoRequest, eval_key, eval_slots
from experiments.harness.train_loop import Params
from experiments.systems.drone import demo as plain
from experiments.systems.drone.relations import agents, language

_EPISODES_SEARCHED = 64


def environment(config: ConfigDict) -> RelationsEnv:
    """Under the first kind of sentence listed."""
    kind = config.env.sentences.split(",")[0]
    return RelationsEnv(
        split=config.eval.split,
        answerable=kind != "unanswerable",
        plain=kind == "plain",
        floor_tint=config.data.floor_tint,
    )


def demo(config: ConfigDict, params: Params, request: DemoRequest) -> Demo:
    name, key, env = request.agent or "latent", eval_key(config), environment(config)
    if request.say is None:
        if request.scene is not None:
            raise UserError('--scene needs a sentence too, as in --say="Go to the leftmost one".')
        agent, episode = agents.make(name, config, params), request.episode or 0
        ((row, ticks),) = runner.record(env, agent, key, [episode], eval_slots(config))
        said = " ".join(corpus.sentences(config.eval.split)[row["sentence"]].words)
        facts = {"agent": name, "episode": episode, "sentence": said}
        return plain.show(env, agent, row, ticks, facts, f"“{said}”")
    if name not in ("latent", "dictionary"):
        raise UserError(
            f"Only latent and dictionary read a sentence of yours. Give {name} an --episode."
        )

    query = _read(config, params, request.say, name)
    world_key = drivers.world_and_agent_keys(key)[0]
    if request.scene is None:
        scene, episode = _find_scene(env, query, request.episode, world_key)
    else:
        scene, episode = plain.parse_scene(request.scene, scenes.CROWD), request.episode or 0
    pilot = agents.grounded(config, params, corpus.stacked([query]))
    mission = task.Mission(scene=scene, target=jnp.int32(0), sentence=jnp.int32(0))
    env = env.replace(mission=mission, answerable=True)
    colour = _chosen(
        query, jax.device_get(_first_look(pilot, env, episode, world_key)), config.planner.tie_m
    )
    if colour not in np.asarray(scene.colour):
        _decline(f"perception reports a {scenes.COLOURS[colour]} pillar that the scene lacks")
    env = env.replace(
        mission=dataclasses.replace(mission, target=jnp.argmax(scene.colour == colour))
    )
    (flight,) = runner.record(env, pilot, key, [episode], slots=1)
    facts = {"agent": name} | ({"episode": episode} if request.scene is None else {})
    return plain.show(env, pilot, *flight, facts, f"“{request.say}”")


def _read(config: ConfigDict, params: Params, text: str, agent: str = "latent") -> Query:
    words = reading.split_words(text[: sentences.MAX_CHARACTERS + 1])
    if len(text) > sentences.MAX_CHARACTERS or not 0 < len(words) <= language.MAX_WORDS:
        _decline(f"a sentence has from 1 to {language.MAX_WORDS} words")
    if agent == "dictionary":
        query = language.look_up(words)
    else:
        (query,) = language.read(config, params, [words])
    return _decline(query) if isinstance(query, str) else query


def _chosen(query: Query, pillars: Pillars, tie_m: float) -> int:
    def listed(chosen: np.ndarray) -> str:
        own = zip(np.flatnonzero(chosen), pillars.shape[chosen], strict=True)
        return ", ".join(f"{scenes.COLOURS[c]} {scenes.SHAPES[s]}" for c, s in own) or "none"

    targets, anchors = jax.device_get(_answers(query, pillars, tie_m))
    about, fits = "the sentence", targets
    if query.relation == BETWEEN:
        unclear = not anchors.any(-1).all()
    else:
        unclear = query.relation != NOWHERE and anchors[0].sum() != 1
    if unclear:
        about, fits = "what the target is placed against", anchors[0] & anchors[1].any()
    count = query.anchor.count if unclear else query.target.count
    if count and not fits.any():
        about += f", which counts {count} pillars of a kind,"
    if not fits.any():
        _decline(f"{about} fits no pillar in view ({listed(pillars.present)})")
    if fits.sum() > 1:
        _decline(f"{about} fits several pillars ({listed(fits)})")
    return int(targets.argmax())


def _decline(reason: str) -> NoReturn:
    raise UserError(f"Not flying: {reason}.")


def _find_scene(
    env: RelationsEnv, query: Query, episode: int | None, key: PRNGKeyArray
) -> tuple[scenes.Scene, int]:
    """The scene of the given episode or, with none given, the first in which one pillar fits."""

    def scene_and_fit(number: jax.Array) -> tuple[scenes.Scene, jax.Array]:
        scene = env.draw_mission(key, number)[0].scene
        fits, clear = queries.clear_answers(jax.device_put(query), queries.pillars_of(scene))
        return scene, clear & (fits.sum() == 1)

    numbers = 2 * np.arange(_EPISODES_SEARCHED) if episode is None else np.array([episode])
    drawn, fits = jax.device_get(jax.jit(jax.vmap(scene_and_fit))(numbers))
    return jax.tree.map(lambda leaf: leaf[fits.argmax()], drawn), int(numbers[fits.argmax()])


_answers = jax.jit(queries.answers)


@jax.jit
def _first_look(
    pilot: agents.Grounded, env: RelationsEnv, episode: int, key: PRNGKeyArray
) -> Pillars:
    seen = env.observe(env.reset(env.init(1), jnp.array([True]), jnp.array([episode]), key))
    return agents.perceived(pilot.look(jax.tree.map(lambda leaf: leaf[0], seen))[1])
