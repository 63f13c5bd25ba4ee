"""The one train loop. A step's randomness depends on its number alone, so resuming is exact."""

import dataclasses
import functools
import time
import zlib
from collections.abc import Callable
from typing import Any, Protocol

import jax
import numpy as np
import optax
from jaxtyping import Array, PRNGKeyArray

from envs.protocol import split_key
from experiments.harness import checkpoints, device, metrics
from experiments.harness.datasets import Dataset
from experiments.harness.errors import TrainingDivergedError, UserError
from experiments.harness.progress import progress
from experiments.harness.run_folder import Run

Params = dict[str, Any]
"""Each trained stage's parameters, by the stage's name."""

_STEPS_PER_ROW = 25


class AnyStage(Protocol):
    """Something that leaves parameters in the checkpoint `name`/`steps`."""

    @property
    def name(self) -> str: ...

    @property
    def steps(self) -> int: ...

    def check(self, run: Run) -> None:
        """Refuses before any long work."""

    def train(self, run: Run, dataset: Callable[[], Dataset], earlier: Params) -> None: ...


@dataclasses.dataclass(frozen=True)
class Stage:
    """One model to fit.

    `prepare` turns the dataset and the earlier stages' parameters into this stage's data. `loss`
    takes (parameters, that data, a key), draws its own batch, and returns (loss, named terms).
    `adapt` sets those parameters that are statistics of that data, and not trained.
    """

    name: str
    steps: int
    optimiser: optax.GradientTransformation
    init: Callable[[PRNGKeyArray], Any]
    prepare: Callable[[Dataset, Params], Any]
    loss: Callable[[Any, Any, PRNGKeyArray], tuple[Array, dict[str, Array]]]
    adapt: Callable[[Any, Any], Any] = lambda params, data: params

    def check(self, run: Run) -> None:
        if run.parent or run.has_own_model:
            _carried_on(run, self, jax.eval_shape(self.init, jax.random.key(0)))

    def train(self, run: Run, dataset: Callable[[], Dataset], earlier: Params) -> None:
        fit(run, self, self.prepare(dataset(), earlier))


@dataclasses.dataclass(frozen=True)
class Calibration:
    """Parameters that are chosen outright, from the dataset and the earlier stages'."""

    name: str
    choose: Callable[[Callable[[], Dataset], Params], Any]
    steps: int = 1

    def check(self, run: Run) -> None:
        pass

    def train(self, run: Run, dataset: Callable[[], Dataset], earlier: Params) -> None:
        started, folder = time.monotonic(), run.checkpoint_folder(self.name)
        checkpoints.save(
            folder, self.steps, self.choose(dataset, earlier), (), time.monotonic() - started
        )


def schedule(learning_rate: float, steps: int) -> optax.Schedule:
    """A short warm-up and a linear decay to zero. It starts again every `steps`."""
    warm_up = min(50, steps // 4)
    rise = optax.linear_schedule(0.0, learning_rate, warm_up)
    fall = optax.linear_schedule(learning_rate, 0.0, steps - warm_up)
    once = optax.join_schedules([rise, fall], [warm_up])
    return lambda step: once(step % steps)


def muon(
    learning_rate: float, steps: int, weight_decay: float = 0.02
) -> optax.GradientTransformation:
    """Muon (Adam for the vectors) on that `schedule`. A stack of matrices is an ensemble's."""

    def matrix_axes(leaf: Array) -> Any:
        axes = optax.contrib.MuonDimensionNumbers(leaf.ndim - 2, leaf.ndim - 1)
        return axes if leaf.ndim in (2, 3) else None

    return optax.contrib.muon(
        schedule(learning_rate, steps),
        beta=0.9,
        weight_decay=weight_decay,
        ns_steps=3,
        preconditioning="aol",
        consistent_rms=0.2,
        muon_weight_dimension_numbers=functools.partial(jax.tree.map, matrix_axes),
    )


def steps_done(run: Run, stage: AnyStage) -> int:
    return max(checkpoints.steps(run.checkpoint_folder(stage.name)), default=0)


def is_finished(run: Run, stage: AnyStage) -> bool:
    return steps_done(run, stage) == stage.steps


def trained_params(run: Run, stage: AnyStage) -> Any:
    return checkpoints.restore(run.checkpoint_folder(stage.name), stage.steps)[0]


def latest_params(run: Run, stage: AnyStage) -> Any:
    """Those of the stage's last checkpoint, or None."""
    done = steps_done(run, stage)
    return checkpoints.restore(run.checkpoint_folder(stage.name), done)[0] if done else None


def fit(run: Run, stage: Stage, data: Any, until: int | None = None) -> Any:
    """Trains from the last checkpoint to the given step or the last, and returns the parameters."""
    last = until or stage.steps
    folder, every = run.checkpoint_folder(stage.name), run.settings["train.checkpoint_every"]
    stage_key = jax.random.fold_in(
        split_key("train", run.settings["seed"]), zlib.crc32(stage.name.encode())
    )
    init_key, key = jax.random.split(stage_key)
    started, done = time.monotonic(), steps_done(run, stage)
    params, optimiser_state = _initial_state(stage, init_key)
    if done:
        params, leaves = checkpoints.restore(folder, done)
        fresh, structure = jax.tree.flatten(optimiser_state)
        # Before version 0.4, the moments of an ensemble's vectors had one axis fewer.
        leaves = [leaf.reshape(new.shape) for leaf, new in zip(leaves, fresh, strict=True)]
        optimiser_state = jax.tree.unflatten(structure, leaves)
        started -= checkpoints.training_seconds(folder)
    else:
        params = _carried_on(run, stage, params)
    state, data = jax.device_put(((stage.adapt(params, data), optimiser_state), data))

    rows, pending = [], []
    with progress(f"training {stage.name}", stage.steps, "steps", done) as advance:
        for step in range(done + 1, last + 1):
            state, terms = _train_step(stage, state, data, key, step)
            pending.append(terms)
            saving = step % every == 0 or step == last
            if saving or step % _STEPS_PER_ROW == 0:
                rows.append(_summarise(stage, step, jax.device_get(pending)))
                advance(len(pending))
                pending = []
            if saving:
                if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state)):
                    raise _diverged(stage, step, "a parameter")
                metrics.extend(run.folder, stage.name, rows)
                checkpoints.save(folder, step, state[0], state[1], time.monotonic() - started)
                rows = []
    return state[0]


def _carried_on(run: Run, stage: Stage, fresh: Any) -> Any:
    """The parent run's parameters, where it has them. `Stage.adapt` sets the "scales" anew."""
    earlier = (run.parent and latest_params(run.parent, stage)) or {}
    taken = {name: earlier[name] for name in fresh.keys() & earlier.keys() - {"scales"}}
    for name, part in taken.items():
        if jax.tree.map(np.shape, part) != jax.tree.map(np.shape, fresh[name]):
            raise UserError(
                f"Cannot carry on {run.settings['train.init_from']}: its {stage.name} has other"
                " shapes. Keep its model.* settings, and its sizes of states and actions."
            )
    return fresh | taken


@functools.partial(jax.jit, static_argnames="stage")
def _initial_state(stage: Stage, key: PRNGKeyArray) -> tuple[Any, Any]:
    params = stage.init(key)
    return params, stage.optimiser.init(params)


@functools.partial(device.jit, static_argnames="stage", donate_argnames="state")
def _train_step(
    stage: Stage, state: tuple[Any, Any], data: Any, key: PRNGKeyArray, step: int
) -> tuple[tuple[Any, Any], dict[str, Array]]:
    params, optimiser_state = state
    gradient_of = jax.value_and_grad(stage.loss, has_aux=True)
    (loss, terms), gradient = gradient_of(params, data, jax.random.fold_in(key, step))
    updates, optimiser_state = stage.optimiser.update(gradient, optimiser_state, params)
    return (optax.apply_updates(params, updates), optimiser_state), {"loss": loss, **terms}


def _summarise(stage: Stage, step: int, terms: list[dict[str, np.ndarray]]) -> dict[str, float]:
    """The mean of each term over the steps that end at `step`."""
    finite = np.isfinite(np.stack([entry["loss"] for entry in terms]))
    if not finite.all():
        raise _diverged(stage, step - len(terms) + 1 + int(finite.argmin()), "the loss")
    return {"step": step} | {
        name: float(np.mean([entry[name] for entry in terms])) for name in terms[0]
    }


def _diverged(stage: Stage, step: int, what: str) -> TrainingDivergedError:
    return TrainingDivergedError(
        f"Training stopped at step {step} of stage {stage.name!r}: {what} is not finite."
        " Earlier checkpoints are kept. Try a lower train.learning_rate."
    )
