"""The task's rules as the planners apply them: to imagined poses, with safety margins."""

import dataclasses
from collections.abc import Callable

import chex
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from cvi.push_cascade import State
from envs.push import arm, rules, task
from planners import shooting
from wm.objects.poses import Poses, as_xy, direction, length, reach_m

_STILL_M = 0.004  # Smaller predicted motions are the models' noise.
_LEAST_MOVE_M = 0.02
_LONGEST_MOVE_M = task.PUSHES_PER_STEP * arm.MAX_STROKE_M


def default_cost(
    before_xy: Float[Array, "samples objects 2"],
    after_xy: Float[Array, "samples objects 2"],
    present: Bool[Array, " objects"],
    reward: Float[Array, " samples"],
) -> Float[Array, " samples"]:
    """The cost of an imagined step. `reward` is what the task is expected to pay for it."""
    return -reward


class Referee(struct.PyTreeNode):
    rules: rules.Rules
    layout: Int[Array, ""]
    now: State
    progress_weight: float
    margin_m: float
    cost: Callable[..., Array] = struct.field(pytree_node=False, default=default_cost)

    def breaks_rule(self, poses: Poses, margin_m: Array | float) -> Bool[Array, "..."]:
        """Whether an object comes within the margin of failing, or nearer if it already is."""
        now, shapes = self.now
        needed = jnp.minimum(
            margin_m, rules.clearance_m(self.rules, self.layout, as_xy(now.centre))
        )
        too_close = rules.clearance_m(self.rules, self.layout, as_xy(poses.centre)) < needed
        return (too_close & shapes.present & (length(poses.centre - now.centre) > _STILL_M)).any(-1)

    def is_out_of_reach(self, before: Poses, subgoal: Poses) -> Bool[Array, "..."]:
        """Whether the arm cannot get behind an object that a subgoal moves."""
        shift = subgoal.centre - before.centre
        heading = direction(shift)
        behind_m = reach_m(self.now[1], heading * before.axis.conj()) + arm.ROD_RADIUS_M
        starts, ends = before.centre - behind_m * heading, subgoal.centre - behind_m * heading
        reached = arm.can_start(starts.real, starts.imag) & arm.in_ring(ends.real, ends.imag)
        return (~reached & (length(shift) > _LEAST_MOVE_M)).any(-1)

    def judge(self, before: Poses, path: list[Poses]) -> shooting.Step:
        """Scores one step, given the poses after each of its pushes."""
        present, distance = self.now[1].present, length(path[-1].centre - before.centre)
        centre = jnp.where(distance < _STILL_M, before.centre, path[-1].centre)
        after = dataclasses.replace(path[-1], centre=centre, spread_m=jnp.zeros(centre.shape))
        done = rules.depth_done_m(self.rules, self.layout, as_xy(centre)) > self.margin_m / 2
        solved = (done | ~present).all(-1)
        progress = self.progress_weight * (self._remaining_m(before) - self._remaining_m(after))
        reward = task.PUSHES_PER_STEP * rules.PUSH_REWARD + rules.SUCCESS_REWARD * solved + progress
        plausible = (distance.max(-1) > _LEAST_MOVE_M) & (distance.max(-1) < _LONGEST_MOVE_M)
        broken = ~plausible
        for poses in path:
            broken |= self.breaks_rule(poses, self.margin_m)
        cost = self.cost(as_xy(before.centre), as_xy(centre), present, reward)
        chex.assert_shape(cost, reward.shape)
        return shooting.Step(after, -cost, solved, broken)

    def _remaining_m(self, poses: Poses) -> Float[Array, "..."]:
        return rules.remaining_m(self.rules, self.layout, as_xy(poses.centre), self.now[1].present)
