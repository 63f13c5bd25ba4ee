"""The arm's agents. The planners share perception, f, the rules, the pruning and the search."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import chex
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from cvi import effects
from cvi.push_cascade import Pushes
from envs.protocol import Agent, Decision, Program
from envs.push import camera, objects, policies, rules, task
from experiments.harness import extensions
from experiments.harness.train_loop import Params
from experiments.systems.push import tasks
from experiments.systems.push.models import Models
from experiments.systems.push.referee import Referee, default_cost
from planners import shooting, two_level
from wm.objects.poses import Poses, as_xy, extent_m, length

_HEADING_JITTER, _STYLE_JITTER, _PUSH_JITTER_M = 0.15, 0.4, 0.005


@chex.dataclass(frozen=True)
class Diagnostics:
    perceived: Poses
    imagined: Poses  # After each step of the plan; the first is the subgoal.


class Planner(Program):
    """Subclasses say what a code is, where it leads, and which pushes might carry it out."""

    privileged: ClassVar[bool] = False

    models: Models
    rules: rules.Rules
    settings: two_level.Settings
    progress_weight: float  # Zero under the sparse reward.
    margin_m: float
    caution: float
    target_odds: float
    plan: Callable[..., Any] = struct.field(pytree_node=False)
    cost: Callable[..., Array] = struct.field(pytree_node=False)

    def draw(self, referee: Referee, key: PRNGKeyArray, shape: tuple[int, ...]) -> Any:
        raise NotImplementedError

    def jitter(self, key: PRNGKeyArray, code: Any) -> Any:
        raise NotImplementedError

    def pushes(self, referee: Referee, poses: Poses, code: Any) -> Pushes:
        raise NotImplementedError

    def advance(self, referee: Referee, poses: Poses, code: Any) -> shooting.Step:
        """Where a code leads. Without a model of subgoals, its pushes are rolled through f."""
        pushes = self.pushes(referee, poses, code)
        return referee.judge(poses, self.models.predict((poses, referee.now[1]), pushes))

    def motions(self, referee: Referee, key: PRNGKeyArray, code: Any, count: int) -> Pushes:
        """The low level's samples. Without motion codes, they are variations of the code."""
        now = referee.now[0]
        varied = self.pushes(referee, now, self.jitter(key, shooting.repeat(code, count)))
        return varied.at[0].set(self.pushes(referee, now, code))

    def referee(self, observation: task.Observation) -> Referee:
        now = self.models.perceive(observation.clouds)
        return Referee(
            self.rules, observation.layout, now, self.progress_weight, self.margin_m, self.cost
        )

    def odds(self, referee: Referee) -> Float[Array, " objects"]:
        """How often to try moving each object. A task's target, if any, gets the most tries."""
        odds = referee.now[1].present.astype(float)
        return odds.at[0].multiply(
            jnp.where(self.rules.has_goal[referee.layout], self.target_odds, 1)
        )

    def gap(self, referee: Referee, pushes: Pushes, subgoal: Poses) -> Float[Array, " samples"]:
        """How far f expects pushes to miss; infinite if they fail by as much as f may be wrong."""
        path = self.models.predict(referee.now, pushes)
        misses = length(path[-1].centre - subgoal.centre) + path[-1].spread_m
        risky = [
            referee.breaks_rule(poses, self.margin_m / 3 + self.caution * poses.spread_m)
            for poses in path
        ]
        return jnp.where(
            jnp.stack(risky).any(0), jnp.inf, misses.sum(-1, where=referee.now[1].present)
        )

    def problem(self, referee: Referee) -> shooting.Problem:
        return shooting.Problem(
            partial(self.draw, referee), self.jitter, partial(self.advance, referee)
        )

    def init(self, key: PRNGKeyArray) -> shooting.Plan:
        def unused_plan() -> shooting.Plan:
            seen = jnp.zeros(objects.MAX_OBJECTS, bool)
            nothing = camera.Clouds(points=jnp.zeros((len(seen), 1, 3)), seen=seen)
            referee = self.referee(task.Observation(clouds=nothing, layout=0))
            return shooting.init(self.settings.high, self.problem(referee), referee.now[0], key)

        return jax.tree.map(
            lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), jax.eval_shape(unused_plan)
        )

    def act(
        self, last: shooting.Plan, observation: task.Observation, key: PRNGKeyArray
    ) -> tuple[shooting.Plan, Decision]:
        referee = self.referee(observation)
        motions = two_level.Motions(partial(self.motions, referee), partial(self.gap, referee))
        plan, info = self.plan(
            self.settings, self.problem(referee), motions, referee.now[0], last, key
        )
        return plan, Decision(
            action=jnp.where(info.failed, jnp.array(task.NO_PUSH), info.actions),
            planner_failed=info.failed,
            info=Diagnostics(perceived=referee.now[0], imagined=plan.states),
        )


class Coded(Planner):
    """A planner whose codes are the latent variable of a learned model."""

    model_name: ClassVar[str]

    @property
    def model(self) -> Any:
        return self.models.bound(self.model_name)

    def draw(self, referee: Referee, key: PRNGKeyArray, shape: tuple[int, ...]) -> effects.Effect:
        model = self.model
        return effects.draw_prior(
            key, shape, self.odds(referee), model.effect_size, model.structured
        )

    def jitter(self, key: PRNGKeyArray, code: effects.Effect) -> effects.Effect:
        return effects.jitter(key, code, _HEADING_JITTER * self.model.structured, _STYLE_JITTER)

    def to_subgoal(self, referee: Referee, poses: Poses, code: effects.Effect) -> shooting.Step:
        """Where a code leads according to h, along a straight path."""
        subgoal = self.model.subgoal((poses, referee.now[1]), code)
        per_push = (subgoal.centre - poses.centre) / task.PUSHES_PER_STEP
        path = [
            dataclasses.replace(subgoal, centre=poses.centre + (push + 1) * per_push)
            for push in range(task.PUSHES_PER_STEP)
        ]
        step = referee.judge(poses, path)
        return step._replace(broken=step.broken | referee.is_out_of_reach(poses, subgoal))


class Cavin(Coded):
    """Effect codes through h, then motion codes through g and f."""

    model_name: ClassVar[str] = "cascade"

    def advance(self, referee: Referee, poses: Poses, code: effects.Effect) -> shooting.Step:
        return self.to_subgoal(referee, poses, code)

    def motions(
        self, referee: Referee, key: PRNGKeyArray, code: effects.Effect, count: int
    ) -> Pushes:
        motion = jax.random.normal(key, (count, self.model.motion_size))
        return self.model.decode(referee.now, code, motion)


class CvaeMpc(Coded):
    """Pushes from a conditional VAE, through f."""

    model_name: ClassVar[str] = "cvae"

    def pushes(self, referee: Referee, poses: Poses, code: effects.Effect) -> Pushes:
        return self.model.actions((poses, referee.now[1]), code)


class Sectar(CvaeMpc):
    """One code decodes both the subgoal and the pushes."""

    model_name: ClassVar[str] = "sectar"

    def advance(self, referee: Referee, poses: Poses, code: effects.Effect) -> shooting.Step:
        return self.to_subgoal(referee, poses, code)


class Mpc(Planner):
    """Uniform pushes through f. A code is three pushes."""

    def draw(self, referee: Referee, key: PRNGKeyArray, shape: tuple[int, ...]) -> Any:
        return policies.uniform_pushes(key, shape)

    def jitter(self, key: PRNGKeyArray, code: Any) -> Any:
        return code + _PUSH_JITTER_M * jax.random.normal(key, code.shape)

    def pushes(self, referee: Referee, poses: Poses, code: Any) -> Pushes:
        return code


class GuidedMpc(Planner):
    """Pushes aimed as in the training data, through f. A code is an object and an aim."""

    def draw(
        self, referee: Referee, key: PRNGKeyArray, shape: tuple[int, ...]
    ) -> tuple[Array, policies.Aim]:
        object_key, aim_key = jax.random.split(key)
        return effects.draw_object(object_key, shape, self.odds(referee)), policies.draw_aim(
            aim_key, shape
        )

    def jitter(
        self, key: PRNGKeyArray, code: tuple[Array, policies.Aim]
    ) -> tuple[Array, policies.Aim]:
        return code[0], policies.jitter_aim(key, code[1], _HEADING_JITTER, _STYLE_JITTER)

    def pushes(self, referee: Referee, poses: Poses, code: tuple[Array, policies.Aim]) -> Pushes:
        chosen, aim = code
        backwards = aim.heading + jnp.pi - jnp.angle((chosen * poses.axis).sum(-1))
        behind_m = extent_m(chosen @ referee.now[1].outline_m, backwards)
        return policies.aimed_pushes(aim, as_xy((chosen * poses.centre).sum(-1)), behind_m)


def make(name: str, config: ConfigDict, params: Params) -> Agent:
    if name == "random":
        return policies.Random()
    planner, env = config.planner, tasks.environment(config)
    high = shooting.Settings(
        planner.samples, planner.horizon, planner.finalists, planner.reuse_share, planner.discount
    )
    kinds: dict[str, type[Planner]] = {"cavin": Cavin, "sectar": Sectar, "cvae_mpc": CvaeMpc}
    kinds |= {"mpc": Mpc, "guided_mpc": GuidedMpc}
    return kinds[name](
        Models.of(config, params),
        env.rules,
        two_level.Settings(high, planner.gap_weight),
        planner.progress_weight * env.dense,
        planner.margin_m,
        planner.caution,
        planner.target_odds,
        extensions.planner(planner, {"two_level": two_level.plan}),
        extensions.resolve(planner.cost, {"default": default_cost}, extensions.COSTS),
        cpu_batch=1,
    )
