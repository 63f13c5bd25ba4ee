"""Reaching a point by velocity commands: a goal filter, a cost, a stop rule and their loop."""

import itertools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from planners import cem, mpc
from planners.objective import Objective
from planners.search import Search

Odometry = Literal["commanded", "predicted", "sensed"]


class Settings(struct.PyTreeNode):
    filter_gain: float = 0.3
    smoothness_weight: float = 0.5
    terminal_weight: float = 1.0
    stop_radius_m: float = 0.12
    stop_speed_m_s: float = 0.08


@chex.dataclass(frozen=True)
class Goal:
    """The estimated offset from the robot to its goal."""

    offset: Float[Array, " space"]
    known: Bool[Array, ""]  # Whether the goal has been seen yet.


def unseen_goal(dimensions: int) -> Goal:
    return Goal(offset=jnp.zeros(dimensions), known=jnp.bool(False))


def filter_goal(
    settings: Settings,
    goal: Goal,
    moved: Float[Array, " space"],
    measurement: Float[Array, " space"],
    seen: Bool[Array, ""],
) -> Goal:
    """Carries the estimate along by `moved`, then blends in the measurement if there is one."""
    seen = seen & jnp.isfinite(measurement).all()
    prior = goal.offset - moved
    gain = jnp.where(goal.known, settings.filter_gain, 1.0)
    offset = jnp.where(seen, prior + gain * (measurement - prior), prior)
    return Goal(offset=offset, known=goal.known | seen)


def plan_cost(
    settings: Settings,
    offsets: Float[Array, "samples horizon space"],
    commands: Float[Array, "samples horizon space"],
    last_command: Float[Array, " space"],
) -> Float[Array, " samples"]:
    """Stay near the goal, change the command gently, and end at rest."""
    horizon = commands.shape[1]
    flown = [last_command[:, None], *_steps(commands)]
    distance = sum(map(_squared, _steps(offsets)))
    roughness = sum(_squared(after - before) for before, after in itertools.pairwise(flown))
    running = (distance + settings.smoothness_weight * roughness) / horizon
    return running + settings.terminal_weight * _squared(flown[-1])


def should_stop(settings: Settings, goal: Goal, speed_m_s: Float[Array, ""]) -> Bool[Array, ""]:
    near = jnp.linalg.norm(goal.offset) < settings.stop_radius_m
    return goal.known & near & (speed_m_s < settings.stop_speed_m_s)


class Percept(NamedTuple):
    """What the controller learns of the world in one tick."""

    offset: Float[Array, "2"]  # To the goal, as measured.
    seen: Bool[Array, ""]  # Whether that measurement counts.
    velocity: Float[Array, "3"]
    for_model: Any  # The model's observation.


class Memory(NamedTuple):
    planning: mpc.Memory
    goal: Goal
    command: Float[Array, "2"]  # These three are of the last tick.
    velocity: Float[Array, "2"]
    predicted_motion: Float[Array, "2"]


class Controller(struct.PyTreeNode):
    """Filters the goal, plans towards it, and stops. The model predicts displacements.

    An action is a velocity command, then 1 for Stop. `odometry` says which motion carries the goal
    along between measurements. Any but the commanded one is for a robot that drifts, for which
    rest is no command of zero: the cost then judges predicted velocities in place of commands.
    """

    search: Search
    model: mpc.Model
    settings: Settings
    tick_s: float = struct.field(pytree_node=False)
    constrain: cem.Constraint = struct.field(pytree_node=False)
    cost: Callable[..., Array] = struct.field(pytree_node=False, default=plan_cost)
    odometry: Odometry = struct.field(pytree_node=False, default="commanded")

    def problem(self, goal: Goal, last: Array, key: PRNGKeyArray) -> mpc.Problem:
        """`last` is the last command or, for a robot that drifts, its velocity."""

        def of_one_particle(moved: Array, commands: cem.Candidates) -> Array:
            moved = moved.swapaxes(0, 1)
            if self.odometry != "commanded":
                commands = jnp.diff(moved, axis=1, prepend=0) / self.tick_s
            return self.cost(self.settings, goal.offset - moved, commands, last)

        def whole_plan(imagined: Any, commands: cem.Candidates) -> Array:
            has_particles = imagined.next_state.ndim > commands.ndim
            each = jax.vmap(of_one_particle, (1, None)) if has_particles else of_one_particle
            return each(imagined.next_state, commands)[None]

        noise_key = jax.random.fold_in(key, 2**31 - 1)  # Apart from the keys of any search.
        return mpc.Problem(Objective(whole_plan), self.constrain, jnp.zeros(2), noise_key)

    def expected_paths(self, belief: Any, plans: Array) -> Float[Array, "samples horizon 2"]:
        """The displacement after each command, as a mean over particles."""
        moved = self.model.rollout(belief, jnp.zeros(2), plans, jax.random.key(0), None).next_state
        return moved.reshape(len(moved), -1, len(plans), 2).mean(1).swapaxes(0, 1)

    def init(self) -> Memory:
        zeros, memory = jnp.zeros(2), mpc.init(self.search, self.model, 2)
        return Memory(memory, unseen_goal(2), command=zeros, velocity=zeros, predicted_motion=zeros)

    def act(self, memory: Memory, percept: Percept, key: PRNGKeyArray) -> tuple[Memory, mpc.Info]:
        velocity = percept.velocity[:2]
        moved = {
            "commanded": self.tick_s * memory.command,
            "predicted": memory.predicted_motion,
            "sensed": self.tick_s * (memory.velocity + velocity) / 2,
        }[self.odometry]
        goal = filter_goal(self.settings, memory.goal, moved, percept.offset, percept.seen)
        stop = should_stop(self.settings, goal, jnp.linalg.norm(percept.velocity))

        def execute(found: cem.Info) -> Array:
            """With no plan, or no goal seen yet, the safe action is to hover."""
            command = jnp.where(stop | found.failed | ~goal.known, 0, found.actions[0])
            return jnp.append(command, stop)

        last = memory.command if self.odometry == "commanded" else velocity
        problem = self.problem(goal, last, key)._replace(execute=execute)
        observed = percept.for_model
        kept, info = mpc.act(self.search, self.model, problem, memory.planning, observed, key)
        predicted = info.expected.state.reshape(-1, 2).mean(0)
        predicted = predicted if self.odometry == "predicted" else jnp.zeros(2)
        return Memory(kept, goal, info.action[:2], velocity, predicted), info


# Sums over the short axes are written out, on the transposed arrays that a planner holds. XLA then
# fuses a whole cost into one vectorised loop over the samples.


def _steps(path: Float[Array, "... horizon space"]) -> list[Float[Array, "space ..."]]:
    return [path.T[:, step] for step in range(path.shape[-2])]


def _squared(vectors: Float[Array, "space samples"]) -> Float[Array, " samples"]:
    first, *rest = (vectors[axis] ** 2 for axis in range(len(vectors)))
    return sum(rest, first)
