"""What every model promises. The tests check ours by it, and `api.check_model` checks a user's."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from wm import ensemble
from wm.dynamics import Dynamics, Outputs, typed_as
from wm.recipe import Recipe
from wm.vector import sequences
from wm.vector.scales import Scales, Sizes
from wm.vector_dynamics import VectorDynamics

_STEPS, _LEARNING_RATE, _BATCH_SIZE = 400, 0.01, 256
_EPISODES, _EPISODE_STEPS = 40, 25
_AHEAD, _MOST_ERROR = 3, 0.4


class ContractError(Exception):
    """A model breaks a promise."""


def check_dynamics(model: Dynamics, observation: Any, state: Any, action_size: int) -> None:
    """A rollout must be finite, depend on the actions, and equal stepping by hand."""
    key = jax.random.key(0)
    plans = jax.random.uniform(key, (2, 3, action_size), minval=-0.5, maxval=0.5)

    @jax.jit
    def both_ways(model: Dynamics) -> tuple[Any, Any]:
        start = model.observe(model.init(), observation)

        def step(belief: Any, inputs: Any) -> tuple[Any, Any]:
            after, outputs = model.step(belief, *inputs)
            return typed_as(belief, after), outputs.state

        stepped = jax.lax.scan(step, start, (plans[0], model.noise(key, (3,))))[1]
        return model.rollout(start, jnp.asarray(state), plans, key), stepped

    imagined, stepped = jax.device_get(both_ways(model))
    first, second = np.moveaxis(imagined.next_state, -2, 0)
    _require(all(np.isfinite(x).all() for x in imagined), "a rollout must be finite")
    _require(not np.array_equal(first, second), "predictions must depend on the actions")
    _require(np.allclose(first, stepped, atol=1e-4), "a rollout must equal stepping by hand")
    ending = imagined.termination
    _require(((ending >= 0) & (ending <= 1)).all(), "termination must be a probability")


@functools.cache
def check_shapes(recipe: Recipe, sizes: Sizes) -> None:
    """The types and shapes of all that a recipe gives. It computes nothing, so it is quick."""

    def trace(key: Any, scales: Scales, data: Any) -> None:
        params = recipe.init(key, scales)
        kinds = {jnp.result_type(leaf).kind for leaf in jax.tree.leaves(params)}
        _require(kinds == {"f"}, "init must return a pytree of float arrays")
        model = recipe.bind(params, scales)
        _require(isinstance(model, Dynamics), "bind must return a wm.dynamics.Dynamics")
        first = model.init()
        belief = model.observe(first, jnp.zeros(sizes.state))
        result: Any = model.step(belief, jnp.zeros(sizes.action), model.noise(key, ()))
        is_pair = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Outputs)
        _require(is_pair, "step must return the next belief and a wm.dynamics.Outputs")
        for name, other in (("step", result[0]), ("init", belief if first is None else first)):
            found, wanted = (jax.tree.map(jnp.shape, each) for each in (other, belief))
            problem = f"{name} gives a belief of the shapes {found}, and observe one of {wanted}"
            _require(found == wanted, problem)
        for name, shape in zip(Outputs._fields, map(jnp.shape, result[1]), strict=True):
            allowed: Any = {"state": [(sizes.state,)], "std": [(sizes.state,), ()]}.get(name, [()])
            _require(
                shape in allowed, f"step's {name} must have the shape {allowed[0]}, not {shape}"
            )
        loss = recipe.loss(model, sequences.draw(data, key, (2,), recipe.length), key)
        total, terms = loss if isinstance(loss, tuple) and len(loss) == 2 else (loss, {})
        is_number = all(getattr(x, "shape", None) == () for x in (total, *jax.tree.leaves(terms)))
        _require(
            is_number and isinstance(terms, dict), "loss must return a number, or (number, dict)"
        )

    _require(isinstance(recipe.length, int) and recipe.length > 0, "length must be a positive int")
    state, action = np.zeros((1, sizes.state)), np.zeros((1, sizes.action))
    rows = {"state": state, "action": action, "next_state": state, "episode": np.zeros(1)}
    jax.eval_shape(trace, jax.random.key(0), Scales.blank(sizes), sequences.table(sizes, rows))


def check_recipe(recipe: Recipe) -> None:
    """Besides the above, what its loss teaches must be what `observe` and `step` then predict.

    It is trained on a spring. A model with memory is shown only the position.
    """
    blank, key = Scales.blank(Sizes(2, 1)), jax.random.key(0)
    check_shapes(recipe, blank.sizes)
    has_memory = (
        jax.eval_shape(lambda: recipe.bind(recipe.init(key, blank), blank).init()) is not None
    )
    sizes = Sizes(1 if has_memory and recipe.length > 2 else 2, 1)
    rows, untrained = _spring(sizes.state), VectorDynamics(recipe, 1, None, Scales.blank(sizes))
    model = _fitted(untrained, sequences.table(sizes, rows))
    check_dynamics(model, rows["state"][0], rows["state"][0], 1)

    @jax.vmap
    def last_steps(states: Any, actions: Any) -> Any:
        earlier = model.remember(
            states[:-_AHEAD], actions[:-_AHEAD], jnp.ones(len(states) - _AHEAD, bool), key
        )
        belief = model.observe(earlier, states[-_AHEAD])
        imagined = model.rollout(belief, states[-_AHEAD], actions[None, -_AHEAD:], key)
        return imagined.next_state[:, 0, 0], imagined.reward[:, 0, 0]

    model = model.replace(scales=model.scales.replace(noise_gain=0.0))
    whole = {name: column.reshape(_EPISODES, _EPISODE_STEPS, -1) for name, column in rows.items()}
    states, rewards = jax.device_get(jax.jit(last_steps)(whole["state"], whole["action"]))
    now, truth, reward = (whole[name][:, -_AHEAD:] for name in ("state", "next_state", "reward"))
    for name, predicted, true, guess in (
        ("next state", states[:, 0], truth[:, 0], now[:, 0]),
        (f"state after {_AHEAD} steps", states[:, -1], truth[:, -1], now[:, 0]),
        ("reward", rewards[:, :1], reward[:, 0], reward.mean()),
    ):
        share = np.abs(predicted - true).mean() / np.abs(guess - true).mean()
        problem = (
            f"trained on a spring, it misses the {name} by {share:.0%} of a blind guess's error"
        )
        advice = "Does step compute what loss trains, and put its prediction into the belief?"
        advice += " Is length enough for its memory to hold over an episode?" if has_memory else ""
        _require(share < _MOST_ERROR, f"{problem}. {advice}")


def _fitted(model: VectorDynamics, data: Any) -> VectorDynamics:
    schedule = optax.linear_schedule(_LEARNING_RATE, 0, _STEPS)
    optimiser = (model.recipe.optimiser or optax.adam)(schedule)

    def bound(params: Any) -> VectorDynamics:
        return model.with_variables({"params": params, "scales": data["scales"]})

    def step(carry: Any, key: Any) -> tuple[Any, None]:
        params, moments = carry
        gradient = jax.grad(
            lambda own: ensemble.ensemble_loss(bound(own), data, _BATCH_SIZE, key)[0]
        )
        updates, moments = optimiser.update(gradient(params), moments, params)
        return (optax.apply_updates(params, updates), moments), None

    @jax.jit
    def fit(key: Any) -> Any:
        params = model.fresh(key)["params"]
        return jax.lax.scan(step, (params, optimiser.init(params)), jax.random.split(key, _STEPS))[
            0
        ][0]

    data = jax.device_put(data)
    return bound(fit(jax.random.key(0)))


def _spring(shown: int) -> dict[str, np.ndarray]:
    """A damped spring under random forces, whose reward is minus its extension.

    A state is the first `shown` of its position and its speed.
    """
    rng = np.random.default_rng(0)
    actions = rng.uniform(-1, 1, (_EPISODE_STEPS, _EPISODES, 1))
    states = [rng.normal(size=(_EPISODES, 2))]
    for action in actions:
        states.append(states[-1] @ [[1, -0.2], [0.2, 0.9]] + action * [0, 0.5])
    states = [state[:, :shown] for state in states]
    columns: dict[str, Any] = {"state": states[:-1], "action": actions, "next_state": states[1:]}
    rows = {
        name: np.vstack(np.swapaxes(steps, 0, 1), dtype=np.float32)
        for name, steps in columns.items()
    }
    episode = np.arange(_EPISODES).repeat(_EPISODE_STEPS)
    return rows | {"reward": -rows["state"][:, 0], "episode": episode}


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise ContractError(problem)
