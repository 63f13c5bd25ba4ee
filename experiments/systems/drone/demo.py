"""One flight on request: a replayed episode, or a user's sentence in a scene."""

from collections.abc import Callable
from typing import Any, NoReturn, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from envs.drone import scenes, sentences, task, written_scenes
from envs.protocol import Agent
from experiments.harness import drivers, runner
from experiments.harness.errors import UserError
from experiments.harness.robot import Demo, DemoRequest, Played, Robot
from experiments.harness.system import eval_key
from experiments.harness.train_loop import Params
from experiments.systems.drone import agents, drawing, training
from wm.latent.world_model import Readout

_EPISODES_SEARCHED = 256


def show(config: ConfigDict, played: Played, title: str = "") -> Demo:
    target = drawing.target_name(played.ticks)
    facts = {"target": target, "final distance": f"{played.row['final_distance_m']:.2f} m"}
    return Demo(facts, drawing.animate(played, title))


def fly_as_told(
    config: ConfigDict, env: Any, agent: Agent, episode: int, request: DemoRequest
) -> Demo:
    ((row, ticks),) = runner.record(env, agent, eval_key(config), [episode], slots=1)
    facts, gif = show(config, Played(env, request.agent, agent, row, ticks), f"“{request.say}”")
    shown = ("outcome", "steps") if request.scene else ("episode", "outcome", "steps")
    return Demo({"agent": request.agent} | {name: row[name] for name in shown} | facts, gif)


def parse_scene(text: str, kind: scenes.Kind = scenes.PAIR) -> scenes.Scene:
    try:
        return written_scenes.parse(text, kind)
    except written_scenes.SceneError as error:
        raise UserError(str(error)) from None


def decline(reason: str) -> NoReturn:
    raise UserError(f"Not flying: {reason}.")


@jax.jit
def first_look(pilot: agents.Pilot, env: Any, episode: int, key: PRNGKeyArray) -> Readout:
    """What perception reads from the episode's first frame."""
    seen = env.observe(env.reset(env.init(1), jnp.array([True]), jnp.array([episode]), key))
    return pilot.look(jax.tree.map(lambda leaf: leaf[0], seen))[1]


def obey(robot: Robot, config: ConfigDict, params: Params, request: DemoRequest) -> Demo:
    """The flight that the sentence asks for, if the selector and perception both bear it out."""
    if config.model.published:
        decline("the published model cannot tell whether the target is there. Replay an --episode")
    try:
        asked = sentences.read(request.say or "")
    except sentences.UntrustedSentenceError as error:
        decline(f'{error}. Name one target, as in "Go to the red box"')
    colour = scenes.COLOURS.index(asked.colour)
    key = drivers.world_and_agent_keys(eval_key(config))[0]

    def mission_fits(number: Array) -> tuple[scenes.Scene, Array]:
        mission = task.draw_mission(key, number)[0]
        return mission.scene, is_asked_for(mission.scene, mission.target)

    def is_asked_for(scene: scenes.Scene, pillar: Array) -> Array:
        any_shape = jnp.array([asked.shape in (None, shape) for shape in scenes.SHAPES])
        return (scene.colour[pillar] == colour) & any_shape[scene.shape[pillar]]

    if request.scene is not None:
        scene, episode = parse_scene(request.scene), request.episode or 0
    else:
        scene, episode = find_scene(mission_fits, range(_EPISODES_SEARCHED), request.episode)
    target, env = jnp.argmax(scene.colour == colour), cast(Any, robot.environment(config))
    env = env.replace(
        mission=task.Mission(scene=scene, target=target, sentence=jnp.asarray(asked.words))
    )

    selected = int(training.SELECTOR.bind(params["selector"])(env.mission.sentence).argmax())
    seen = first_look(agents.pilot(config, params, agents.INTEGRATOR), env, episode, key)
    wanted = f"{asked.colour} {asked.shape or 'pillar'}"
    seen_shape = scenes.SHAPES[seen.shape_logits[colour].argmax()]
    if selected != colour:
        decline(
            f"the selector reads {scenes.COLOURS[selected]}, not {asked.colour}. Train it longer"
        )
    if seen.in_view_logit[colour] <= 0:
        decline(f"perception finds no {wanted}; nothing {asked.colour} is in view")
    if asked.shape not in (None, seen_shape):
        decline(f"perception finds no {wanted}; the {asked.colour} pillar is a {seen_shape}")
    if not is_asked_for(env.mission.scene, target):
        decline(f"the scene has no {wanted} to score against, though perception reports one")
    return fly_as_told(config, env, robot.agent(request.agent, config, params), episode, request)


def find_scene(
    scene_and_fit: Callable[[Array], tuple[scenes.Scene, Array]], among: range, episode: int | None
) -> tuple[scenes.Scene, int]:
    """The scene of the given episode or, with none given, of the first that fits."""
    numbers = np.array(among if episode is None else [episode])
    drawn, fits = jax.jit(jax.vmap(scene_and_fit))(numbers)
    return jax.tree.map(lambda leaf: leaf[fits.argmax()], drawn), int(numbers[fits.argmax()])
