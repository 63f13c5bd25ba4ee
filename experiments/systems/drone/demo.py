"""One flight on request: a replayed episode, or a user's sentence in a scene."""

import collections
import functools
import itertools
import math
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import scenes, sentences, task
from envs.protocol import Agent
from experiments.harness import drivers, runner
from experiments.harness.errors import UserError
from experiments.harness.system import Demo, DemoRequest, eval_key, eval_slots
from experiments.harness.train_loop import Params
from experiments.systems.drone import agents, data, drawing, training
from wm.latent import Readout, WorldModel

EXAMPLE = '--scene="red box 2.0 1.0; blue cylinder 2.5 -0.8"'
_EPISODES_SEARCHED = 256
_MIN_SPACING_M = 0.8  # Closer pillars merge in the image, and perception misreads them.


def demo(
    config: ConfigDict,
    params: Params,
    request: DemoRequest,
    make: Callable[[str, ConfigDict, Params], Agent] = agents.make,
    world: task.DroneEnv | None = None,
) -> Demo:
    key, name, world = (
        eval_key(config),
        request.agent or "latent",
        world or data.environment(config),
    )
    agent = make(name, config, params)
    if request.say is None:
        if request.scene is not None:
            raise UserError('--scene needs a sentence too, as in --say="Go to the red box".')
        return replay(config, name, agent, request.episode or 0, world)
    env, episode = _obey(config, params, request, key, world)
    (flight,) = runner.record(env, agent, key, [episode], slots=1)
    facts = {"agent": name} | ({"episode": episode} if request.scene is None else {})
    return show(env, agent, *flight, facts, f"“{request.say}”")


def replay(config: ConfigDict, name: str, agent: Agent, episode: int, env: task.DroneEnv) -> Demo:
    # A row repeats exactly only at the batch size that made it.
    (flight,) = runner.record(env, agent, eval_key(config), [episode], eval_slots(config))
    return show(env, agent, *flight, {"agent": name, "episode": episode})


def show(
    env: task.DroneEnv,
    agent: Agent,
    row: dict[str, Any],
    ticks: drivers.Tick,
    facts: dict[str, Any],
    title: str = "",
) -> Demo:
    target = drawing.target_name(ticks)
    title = title or f"{facts['agent']}, sent to the {target}"
    facts |= {
        "target": target,
        "outcome": row["outcome"],
        "steps": row["steps"],
        "final distance": f"{row['final_distance_m']:.2f} m",
    }
    return Demo(facts, drawing.animate(env, agent, ticks, title, row["outcome"]))


def parse_scene(text: str, kind: scenes.Kind = scenes.PAIR) -> scenes.Scene:
    """Reads "colour shape x y; colour shape x y". The drone starts on the room's centre line."""
    pillars = [re.split(r",?\s+", part.strip()) for part in text.lower().split(";") if part.strip()]
    if not kind.fewest <= len(pillars) <= kind.most or any(len(words) != 4 for words in pillars):
        count = "two" if kind.most == 2 else "two to four"
        raise UserError(f"A scene is {count} pillars, each as colour, shape, x and y: {EXAMPLE}.")
    colours, shapes, *xy = zip(*pillars, strict=True)
    for aspect, words, known in (
        ("colour", colours, scenes.COLOURS),
        ("shape", shapes, scenes.SHAPES),
    ):
        if unknown := [word for word in words if word not in known]:
            raise UserError(
                f"Unknown {aspect} {unknown[0]!r} in --scene. Choose from: {', '.join(known)}."
            )
    try:
        pillar_xy = np.array(xy, np.float32).T
    except ValueError as error:
        raise UserError(f"Bad position in --scene ({error}). Give metres: {EXAMPLE}.") from None
    spare = kind.most - len(pillars)
    scene = scenes.Scene(
        start_xy=jnp.array([scenes.START_X_M, 0], np.float32),
        pillar_xy=jnp.array([*pillar_xy, *spare * [scenes.ABSENT_XY]], np.float32),
        colour=jnp.array([*map(scenes.COLOURS.index, colours), *spare * [scenes.ABSENT]], np.int32),
        shape=jnp.array([*map(scenes.SHAPES.index, shapes), *spare * [0]], np.int32),
    )
    kept = jax.jit(lambda scene: collections.OrderedDict(scenes.rules(scene, kind)))(scene)
    # The hover points' spacing keeps a pair's flights apart for scoring. One flight needs less.
    del kept[scenes.SPACING_RULE]
    spacing_m = min(itertools.starmap(math.dist, itertools.combinations(pillar_xy, 2)))
    kept[f"the pillars must stand at least {_MIN_SPACING_M} m apart"] = spacing_m >= _MIN_SPACING_M
    if broken := [rule for rule, holds in kept.items() if not holds]:
        raise UserError(f"The drone cannot be trusted in this scene: {broken[0]}.")
    return scene


def _obey(
    config: ConfigDict,
    params: Params,
    request: DemoRequest,
    key: PRNGKeyArray,
    world: task.DroneEnv,
) -> tuple[task.DroneEnv, int]:
    """The flight that the sentence asks for, if the selector and perception both bear it out."""
    if config.model.published:
        raise UserError(
            "Not flying: the published model cannot tell whether the target is there."
            " Replay an --episode."
        )
    try:
        asked = sentences.read(request.say or "")
    except sentences.UntrustedSentenceError as error:
        raise UserError(
            f'Not flying: {error}. Name one target, as in "Go to the red box".'
        ) from None
    colour, world_key = scenes.COLOURS.index(asked.colour), drivers.world_and_agent_keys(key)[0]
    if request.scene is not None:
        scene, episode = parse_scene(request.scene), request.episode or 0
    else:
        scene, episode = _find_scene(asked, request.episode, world_key)
    target = jnp.argmax(scene.colour == colour)
    env = world.replace(
        mission=task.Mission(scene=scene, target=target, sentence=jnp.asarray(asked.words))
    )

    selected, seen = jax.device_get(
        _first_look(training.world_model(config), params, env, episode, world_key)
    )
    wanted, seen_shape = (
        f"{asked.colour} {asked.shape or 'pillar'}",
        scenes.SHAPES[seen.shape_logits[colour].argmax()],
    )
    if selected != colour:
        raise UserError(
            f"Not flying: the selector reads {scenes.COLOURS[selected]}, not {asked.colour}."
            " Train it for longer."
        )
    if seen.in_view_logit[colour] <= 0:
        raise UserError(
            f"Not flying: perception finds no {wanted}; nothing {asked.colour} is in view."
        )
    if asked.shape not in (None, seen_shape):
        raise UserError(
            f"Not flying: perception finds no {wanted};"
            f" the {asked.colour} pillar is a {seen_shape}."
        )
    if scene.colour[target] != colour or asked.shape not in (
        None,
        scenes.SHAPES[scene.shape[target]],
    ):
        raise UserError(
            f"Not flying: the scene has no {wanted} to score against,"
            " though perception reports one."
        )
    return env, episode


def _find_scene(
    asked: sentences.Request, episode: int | None, key: PRNGKeyArray
) -> tuple[scenes.Scene, int]:
    """The scene of the given episode or, with none given, of the first that has such a target."""
    numbers = np.arange(_EPISODES_SEARCHED) if episode is None else np.array([episode])
    missions = jax.device_get(
        jax.jit(jax.vmap(lambda number: task.draw_mission(key, number)[0]))(numbers)
    )
    targets = (np.arange(len(numbers)), missions.target)
    fits = missions.scene.colour[targets] == scenes.COLOURS.index(asked.colour)
    if asked.shape is not None:
        fits &= missions.scene.shape[targets] == scenes.SHAPES.index(asked.shape)
    return jax.tree.map(lambda leaf: leaf[fits.argmax()], missions.scene), int(
        numbers[fits.argmax()]
    )


@functools.partial(jax.jit, static_argnames="model")
def _first_look(
    model: WorldModel, params: Params, env: task.DroneEnv, episode: int, key: PRNGKeyArray
) -> tuple[jax.Array, Readout]:
    """The selector's colour, and what perception reads from the first frame."""
    observation = env.observe(env.reset(env.init(1), jnp.array([True]), jnp.array([episode]), key))
    bound = model.bind(params["world_model"])
    readout = bound.read(bound.encode(observation.image, observation.state)[0])
    return training.SELECTOR.bind(params["selector"])(observation.sentence[0]).argmax(), readout
