"""The rows that time the drone's planners."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from envs.drone import airframe, task
from envs.protocol import split_key
from experiments.benchmarks import race
from experiments.benchmarks.problems import Plans
from experiments.harness import device, drivers, runner
from experiments.harness.config import nest
from experiments.harness.schema import Settings
from experiments.harness.train_loop import Params
from experiments.systems.drone import agents
from planners import cem, mpc, reaching

BATCH = 256
_FLIGHTS = 32
_MPPI = {
    "planner.name": "mppi",
    "planner.samples": 1024,
    "planner.horizon": 25,
    "planner.rounds": 1,
}
ROWS: dict[str, tuple[str, int, Settings, tuple[str, ...]]] = {
    "cem_integrator_single": ("integrator", 1, {}, ("numpy_cem", "stable_worldmodel_cem")),
    "cem_integrator_batch": ("integrator", BATCH, {}, ("numpy_cem", "stable_worldmodel_cem")),
    "cem_latent_single": ("latent", 1, {}, ("stable_worldmodel_cem",)),
    "cem_latent_batch": ("latent", BATCH, {}, ("stable_worldmodel_cem",)),
    "mppi_latent_single": ("latent", 1, _MPPI, ("torch_mppi",)),
}
"""Each row's agent, plans at once, overrides and peers."""


class Moments(NamedTuple):
    """What each plan starts from."""

    observation: Any  # The model's: a latent, and the goal's colour.
    goal: reaching.Goal
    last_command: Array
    start: cem.State


def measure(name: str, settings: Settings, params: Params) -> dict[str, Any]:
    kind, count, overrides, peers = ROWS[name]
    config = nest(settings | overrides)
    exact = nest(settings | overrides | {"planner.precision": "float32"})
    judge: Any = agents.make(kind, exact, params)
    moments = _moments(settings, params, config.planner.horizon)

    def cost_of(plan: Callable[[slice], Any]) -> float:
        """The mean cost of an entry's plans for all the moments, in float32."""
        actions = [plan(slice(first, first + count)) for first in range(0, BATCH, count)]
        return float(_costs(judge, moments, np.concatenate(actions)).mean())

    def entry(library: str, chosen: str, prepare: Callable[[slice], Any]) -> race.Entry:
        cost = functools.partial(cost_of, lambda part: prepare(part)())
        return race.Entry(library, chosen, prepare(slice(count)), cost)

    default = device.planning_precision(config.planner.precision)
    precisions = {default: config} if kind == "latent" else {}
    entries = []
    for precision, own in (precisions | {"float32": exact}).items():
        prepare = functools.partial(_ours, agents.make(kind, own, params), moments)
        entries.append(entry(race.OURS, precision, prepare))
    network = params["world_model"]["params"] if kind == "latent" else None
    problem = Plans(
        config.planner,
        airframe.TICK_S,
        airframe.MAX_SPEED_M_S,
        np.array(moments.goal.offset),
        np.array(moments.last_command),
        np.array(moments.start.warm_start),
        np.array(moments.observation[0]),
        np.array(moments.observation[1]),
        network,
    )
    missing: list[str] = []
    for module in peers:
        found, lacking = race.peers(module, problem, count)
        entries, missing = entries + [entry(*each) for each in found], missing + lacking
    line = race.row(name, race.run(entries), missing)
    if network:
        steps = count * config.planner.samples * config.planner.horizon * config.planner.rounds
        line["flops"] = 2 * steps * sum(_dynamics_weights(network))
    return line


def _dynamics_weights(network: dict[str, Any]) -> Iterator[int]:
    for layer in ("from_latent", "from_action", "to_change", "offset_head"):
        yield network[layer]["kernel"].size


def _moments(settings: Settings, params: Params, horizon: int) -> Moments:
    """Evenly spaced ticks of `latent`'s flights, each with the last tick's plan to start from."""
    agent = agents.make("latent", nest(settings), params)
    flown = runner.record(task.DroneEnv(), agent, split_key("val", 0), range(_FLIGHTS), _FLIGHTS)
    ticks = runner.concatenate([ticks for _, ticks in flown])
    later = np.flatnonzero(ticks.status.steps > 1)
    now = later[np.linspace(0, len(later) - 1, BATCH).astype(int)]
    info, plans = ticks.decision.info, ticks.decision.info.plans[now - 1, 0]
    observation, goal = jax.tree.map(lambda leaf: leaf[now], (info.percept.for_model, info.goal))
    start = cem.State(warm_start=plans.take(range(1, horizon + 1), axis=1, mode="clip"))
    return Moments(observation, goal, ticks.before.last_command[now], start)


def _posed(agent: agents.Pilot, moment: Moments, key: Array) -> tuple[Any, mpc.Problem, Any]:
    """The model, the problem and the belief of one plan."""
    model = agent.controller.model
    problem = agent.controller.problem(moment.goal, moment.last_command, key)
    return model, problem, model.observe(None, moment.observation)


def _plan(agent: agents.Pilot, moment: Moments, key: Array) -> Array:
    return mpc.plan(agent.controller.search, *_posed(agent, moment, key), moment.start, key)[
        1
    ].actions


def _ours(agent: Any, moments: Moments, part: slice) -> Callable[[], Any]:
    keys = jax.random.split(jax.random.key(0), BATCH)
    batches = jax.tree.map(lambda leaf: leaf[part], (moments, keys))
    arrays, shape = jax.tree.flatten(batches)
    leaves, structure = jax.tree.flatten(agent.replace(params={}))  # Those are perception's.
    plan = _planner(structure, shape)
    inputs = drivers.place(drivers.mesh_for(len(batches[-1])), leaves, arrays)
    return lambda: plan(*inputs).block_until_ready()


@functools.cache
def _planner(structure: Any, shape: Any) -> Callable[..., Array]:
    """Planning as the runner compiles it. It takes leaves, so that no pytree is walked per call."""

    @drivers.sharded()
    def plan(leaves: list[Array], moments: list[Array]) -> Array:
        agent = structure.unflatten(leaves)
        return drivers.each_slot(agent, functools.partial(_plan, agent), *shape.unflatten(moments))

    return plan


@jax.jit
def _costs(agent: agents.Pilot, moments: Moments, actions: Array) -> Array:
    def cost(moment: Moments, plan: Array) -> Array:
        return mpc.cost(*_posed(agent, moment, jax.random.key(0)), plan[None])

    return jax.vmap(cost)(moments, airframe.cap_norm(actions, airframe.MAX_SPEED_M_S))
