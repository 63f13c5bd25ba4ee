"""Several copies of a recipe's model, each trained on its own batches. They are one `Dynamics`."""

import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import optax
from flax import serialization, struct
from jaxtyping import Array, Float, PRNGKeyArray

from wm import dynamics
from wm.dynamics import Belief, Dynamics, Outputs, Policy, Trajectory
from wm.recipe import Recipe
from wm.vector import sequences
from wm.vector.scales import Scales, Sizes


class Ensemble(Dynamics):
    """Its parameters, beliefs and outputs have the members as their first axis."""

    recipe: Recipe = struct.field(pytree_node=False)
    members: int = struct.field(pytree_node=False)
    params: Any
    scales: Scales

    def fresh(self, key: PRNGKeyArray) -> dict[str, Any]:
        """Untrained variables, as a checkpoint holds them: in nested dicts."""
        keys = jax.random.split(key, self.members)
        params = jax.vmap(self.recipe.init, (0, None))(keys, self.scales)
        return {"params": {"members": serialization.to_state_dict(params)}, "scales": {}}

    def with_variables(self, variables: Any) -> Self:
        scales = self.scales.replace(values=variables["scales"])
        layout = _layout(self.recipe, scales.sizes)
        params = serialization.from_state_dict(layout, variables["params"]["members"])
        if jax.tree.map(lambda x: x.shape[1:], params) != jax.tree.map(lambda x: x.shape, layout):
            raise ValueError("its init gives other shapes than were trained. Undo that edit")
        return self.replace(params=params, scales=scales)

    def each(self, function: Callable[..., Any], *own: Any, out_axes: int = 0) -> Any:
        """Calls `function` with each member, and that member's part of the other arguments."""

        def call(params: Any, *own: Any) -> Any:
            return function(self.recipe.bind(params, self.scales), *own)

        return jax.vmap(call, out_axes=out_axes)(self.params, *own)

    def init(self) -> Belief:
        return self.each(lambda member: member.init())

    def observe(self, belief: Belief, observation: Any) -> Belief:
        return self.each(lambda member, own: member.observe(own, observation), belief)

    def step(self, belief: Belief, action: Array, key: Any) -> tuple[Belief, Outputs]:
        return self.each(lambda member, own, noise: member.step(own, action, noise), belief, key)

    def noise(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Any:
        first = self.recipe.bind(jax.tree.map(lambda leaf: leaf[0], self.params), self.scales)
        return first.noise(key, (*shape, self.members))

    def rollout(
        self, belief: Belief, state: Array, plans: Array, key: Array, policy: Policy | None = None
    ) -> Trajectory:
        """Each member follows each plan on its own predictions, with its own noise."""

        def follow(member: Dynamics, belief: Belief, noise: Any) -> Trajectory:
            return dynamics.rollout(member, belief, state, plans, noise, policy)

        noise = jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), self.noise(key, plans.shape[1:2]))
        return self.each(follow, belief, noise, out_axes=1)


def ensemble_loss(
    model: Ensemble, data: Any, batch_size: int, key: PRNGKeyArray
) -> tuple[Float[Array, ""], dict[str, Array]]:
    """The members' mean loss. Each draws `batch_size` steps from the table, as sequences."""
    length, keys = model.recipe.length, jax.random.split(jax.random.fold_in(key, 2), model.members)
    batches = sequences.draw(data, key, (model.members, max(1, batch_size // length)), length)
    losses = jax.tree.map(lambda each: each.mean(), model.each(model.recipe.loss, batches, keys))
    return losses if isinstance(losses, tuple) else (losses, {})


def keeping_members_apart(muon: optax.GradientTransformation) -> optax.GradientTransformation:
    """Makes each member's vector a matrix of one row.

    Muon would take the members' stacked vectors for one matrix, and mix their gradients.
    """

    def widened(variables: Any) -> Any:
        members = jax.tree.map(lambda x: x[:, None] if x.ndim == 2 else x, variables["params"])
        return variables | {"params": members}

    def update(gradient: Any, state: Any, params: Any) -> tuple[Any, Any]:
        updates, state = muon.update(widened(gradient), state, widened(params))
        return jax.tree.map(lambda new, old: new.reshape(old.shape), updates, gradient), state

    return optax.GradientTransformation(lambda params: muon.init(widened(params)), update)


def keeping_scales(optimiser: optax.GradientTransformation) -> optax.GradientTransformation:
    return optax.partition(
        {"trained": optimiser, "kept": optax.set_to_zero()},
        lambda variables: {name: "kept" if name == "scales" else "trained" for name in variables},
    )


@functools.cache
def _layout(recipe: Recipe, sizes: Sizes) -> Any:
    """The shapes of one member's parameters, in the containers that the recipe gives them."""
    return jax.eval_shape(recipe.init, jax.random.key(0), Scales.blank(sizes))
