"""The two ways to advance a batch of slots: wholly compiled, or with the world on the host.

Either way the slots are sharded over the local devices.
"""

import concurrent.futures
import contextlib
import functools
import math
import timeit
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from envs.protocol import Agent, Decision, Environment, Status, select_slots
from experiments.harness import device
from experiments.harness.variants import Variants

_TICKS_PER_CALL = 4
_CALLS_TIMED = 25
_SHARED, _BY_SLOT = PartitionSpec(), PartitionSpec("slots")


@chex.dataclass(frozen=True)
class Tick:
    """One step of an episode, with the ground truth on both sides of it."""

    before: Any
    decision: Decision
    after: Any
    status: Status


class Assignment(NamedTuple):
    """What each slot plays, and whether that starts now."""

    fresh: Bool[Any, " slots"]
    variant: Int[Any, " slots"]
    episode: Int[Any, " slots"]


Advance = Callable[[Assignment], Callable[[], Tick]]
"""Sets the devices to work, and returns a function that waits for the next (ticks, slots)."""


@chex.dataclass(frozen=True)
class _AgentSlots:
    """The agent's side of every slot."""

    memory: Any
    key: PRNGKeyArray
    ticks: Int[Array, " slots"]


def world_and_agent_keys(key: PRNGKeyArray) -> tuple[PRNGKeyArray, PRNGKeyArray]:
    """Separate streams, so that every agent meets the same worlds."""
    return jax.random.fold_in(key, 0), jax.random.fold_in(key, 1)


def padded(slots: int) -> int:
    """The least batch that holds these slots, and that the devices share evenly."""
    devices = min(slots, jax.local_device_count())
    return devices * math.ceil(slots / devices)


def compiled(envs: Variants, agents: Variants, key: PRNGKeyArray, slots: int) -> Advance:
    """Sensors, agent and physics run as one program, a few ticks at a time."""
    mesh, shared = place(mesh_for(slots), (envs, agents, key))
    state = _zeros(mesh, (jax.eval_shape(lambda: envs.first.init(slots)), _shapes(agents, slots)))

    def advance(assignment: Assignment) -> Callable[[], Tick]:
        nonlocal state
        state, ticks = _whole_ticks(mesh, shared, state, assignment)
        return lambda: ticks

    return advance


def on_host(envs: Variants, agents: Variants, key: PRNGKeyArray, slots: int) -> Advance:
    """Only the agent is compiled. It plans in the background until its action is asked for."""
    env, (world_key, agent_key) = envs.first, world_and_agent_keys(key)
    mesh, shared = place(mesh_for(slots), (agents, agent_key))
    world, agent_slots = env.init(slots), _zeros(mesh, _shapes(agents, slots))

    def advance(assignment: Assignment) -> Callable[[], Tick]:
        nonlocal world
        world = env.reset(world, assignment.fresh, assignment.episode, world_key)
        before = env.truth(world)
        seen = getattr(env, _shown_by(env, agents.first.privileged))(world)

        def decide() -> tuple[_AgentSlots, Decision]:
            with precision_for(agents.first, seen):
                placed = jax.device_put(seen, NamedSharding(mesh, _BY_SLOT))
                return _refill_and_decide(mesh, shared, agent_slots, assignment, placed)

        planning = _background().submit(decide)

        def finish() -> Tick:
            nonlocal world, agent_slots
            agent_slots, decision = planning.result()
            world, status = env.step(world, decision.action)
            tick = Tick(before=before, decision=decision, after=env.truth(world), status=status)
            return jax.tree.map(lambda leaf: np.asarray(leaf)[None], tick)

        return finish

    return advance


def decision_seconds(env: Environment, agent: Agent, key: PRNGKeyArray) -> float:
    """The median time that the agent takes over the first observation of episode 0."""
    decide = first_decision(env, agent, key)
    return float(np.median(timeit.repeat(decide, number=1, repeat=_CALLS_TIMED)))


def first_decision(env: Environment, agent: Agent, key: PRNGKeyArray) -> Callable[[], Any]:
    mesh, agents = mesh_for(1), Variants.of([agent])
    assignment = Assignment(np.ones(1, bool), np.zeros(1, np.int32), np.zeros(1, np.int32))

    look = functools.partial(first_look, privileged=agent.privileged)
    seen = (jax.jit(look) if env.compiled else look)(env, key)
    inputs = place(mesh, (agents, key), _zeros(mesh, _shapes(agents, 1)), assignment, seen)
    return lambda: jax.block_until_ready(_refill_and_decide(*inputs))


def first_look(env: Environment, key: PRNGKeyArray, privileged: bool) -> Any:
    """What an agent is given at the start of episode 0, in a batch of one slot."""
    world = env.reset(env.init(1), jnp.ones(1, bool), jnp.zeros(1, jnp.int32), key)
    return getattr(env, _shown_by(env, privileged))(world)


def precision_for(agent: Any, observation: Any) -> contextlib.AbstractContextManager[Any]:
    """Turns on float64 if the agent says that float32 would round this observation too much."""
    needed = hasattr(agent, "needs_float64") and agent.needs_float64(observation)
    return jax.enable_x64(True) if needed else contextlib.nullcontext()


def each_slot(agent: Agent, function: Callable[..., Any], *batches: Any) -> Any:
    """Maps one of the agent's functions over a device's slots."""
    if not agent.cpu_batch or jax.default_backend() != "cpu":
        return jax.vmap(function)(*batches)
    size = math.gcd(agent.cpu_batch, len(jax.tree.leaves(batches)[0]))
    return jax.lax.map(lambda slot: function(*slot), batches, batch_size=size)


def sharded(out_specs: Any = _BY_SLOT) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compiles f(shared, *batches) into f(mesh, shared, *batches). No slot needs another's data."""

    def wrap(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function, assigned=("__name__",))
        def on(mesh: Mesh, shared: Any, *batches: Any) -> Any:
            specs = (_SHARED, *(_BY_SLOT for _ in batches))
            return jax.shard_map(
                function, mesh=mesh, in_specs=specs, out_specs=out_specs, check_vma=False
            )(shared, *batches)

        return device.jit(on, static_argnums=0)

    return wrap


def place(mesh: Mesh, shared: Any, *batches: Any) -> tuple[Any, ...]:
    """The arguments of a `sharded` function, on the devices."""
    shared = jax.device_put(shared, NamedSharding(mesh, _SHARED))
    return mesh, shared, *jax.device_put(batches, NamedSharding(mesh, _BY_SLOT))


def mesh_for(slots: int) -> Mesh:
    """As many devices as share the slots evenly."""
    devices = jax.local_devices()
    count = max(count for count in range(1, len(devices) + 1) if slots % count == 0)
    return Mesh(np.array(devices[:count]), "slots")


def _shown_by(env: Environment, privileged: bool) -> str:
    """The method whose result an agent is given."""
    if not privileged:
        return "observe"
    return "reveal" if hasattr(env, "reveal") else "truth"


@functools.cache
def _background() -> concurrent.futures.Executor:
    return concurrent.futures.ThreadPoolExecutor(1)


def _shapes(agents: Variants, slots: int) -> _AgentSlots:
    numbers = np.zeros(slots, np.int32)
    return jax.eval_shape(_new_agent_slots, agents, jax.random.key(0), Assignment(*3 * [numbers]))


def _zeros(mesh: Mesh, shapes: Any) -> Any:
    leaves, structure = jax.tree.flatten(shapes)
    return jax.tree.unflatten(structure, _zeros_like(mesh, tuple(leaves))())


@functools.cache
def _zeros_like(mesh: Mesh, leaves: tuple[Any, ...]) -> Callable[[], list[Array]]:
    def _empty_slots() -> list[Array]:
        return [jnp.zeros(leaf.shape, leaf.dtype) for leaf in leaves]

    return jax.jit(_empty_slots, out_shardings=NamedSharding(mesh, _BY_SLOT))


def _new_agent_slots(agents: Variants, key: PRNGKeyArray, assignment: Assignment) -> _AgentSlots:
    def start(variant: Array, episode: Array) -> _AgentSlots:
        init_key, act_key = jax.random.split(jax.random.fold_in(key, episode))
        return _AgentSlots(
            memory=agents.pick(variant).init(init_key), key=act_key, ticks=jnp.int32(0)
        )

    return jax.vmap(start)(assignment.variant, assignment.episode)


def _decide(
    agents: Variants, variants: Array, agent_slots: _AgentSlots, seen: Any
) -> tuple[_AgentSlots, Decision]:
    keys = jax.vmap(jax.random.fold_in)(agent_slots.key, agent_slots.ticks)

    def act(variant: Array, *slot: Any) -> tuple[Any, Decision]:
        return agents.pick(variant).act(*slot)

    memory, decision = each_slot(agents.first, act, variants, agent_slots.memory, seen, keys)
    return _AgentSlots(memory=memory, key=agent_slots.key, ticks=agent_slots.ticks + 1), decision


@sharded()
def _refill_and_decide(
    shared: tuple[Variants, PRNGKeyArray],
    agent_slots: _AgentSlots,
    assignment: Assignment,
    seen: Any,
) -> tuple[_AgentSlots, Decision]:
    agents, key = shared
    agent_slots = select_slots(
        assignment.fresh, _new_agent_slots(agents, key, assignment), agent_slots
    )
    return _decide(agents, assignment.variant, agent_slots, seen)


@sharded((_BY_SLOT, PartitionSpec(None, "slots")))
def _whole_ticks(
    shared: tuple[Variants, Variants, PRNGKeyArray],
    state: tuple[Any, _AgentSlots],
    assignment: Assignment,
) -> tuple[tuple[Any, _AgentSlots], Tick]:
    (envs, agents, key), (world, agent_slots), variants = shared, state, assignment.variant
    world_key, agent_key = world_and_agent_keys(key)

    def tick(carry: tuple[Any, _AgentSlots], _: None) -> tuple[tuple[Any, _AgentSlots], Tick]:
        world, agent_slots = carry
        before = envs.call("truth", variants, world)
        seen = envs.call(_shown_by(envs.first, agents.first.privileged), variants, world)
        agent_slots, decision = _decide(agents, variants, agent_slots, seen)
        world, status = envs.call("step", variants, world, decision.action)
        after = envs.call("truth", variants, world)
        return (world, agent_slots), Tick(
            before=before, decision=decision, after=after, status=status
        )

    world = envs.call("reset", variants, world, assignment.fresh, assignment.episode, key=world_key)
    agent_slots = select_slots(
        assignment.fresh, _new_agent_slots(agents, agent_key, assignment), agent_slots
    )
    return jax.lax.scan(tick, (world, agent_slots), length=_TICKS_PER_CALL)
