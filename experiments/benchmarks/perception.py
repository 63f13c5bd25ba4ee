"""The rows that time drawing frames, and learning from them."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array
from ml_collections import ConfigDict

from envs.drone import camera, recordings, scenes
from envs.protocol import split_key
from experiments.benchmarks import race
from experiments.benchmarks.problems import Frames, Learner, Views
from experiments.harness import device, drivers, train_loop
from experiments.systems.drone import data, training
from wm.latent.unrolled_loss import Batch

FRAMES = 64
TRAINING_STEPS = 1000
_VAL_BATCHES = 16


def render() -> dict[str, Any]:
    scene = jax.device_get(scenes.sample(split_key("val", 0)))
    ends = [
        [*xy.tolist(), scenes.ALTITUDE_M] for xy in (scene.start_xy, scenes.hover_points(scene)[0])
    ]
    positions = np.linspace(ends[0], ends[1], FRAMES, dtype=np.float32)
    each = jax.tree.map(lambda leaf: np.stack(FRAMES * [leaf]), scene)
    draw = drivers.sharded()(lambda _, *batches: jax.vmap(camera.view)(*batches))
    inputs = drivers.place(drivers.mesh_for(FRAMES), None, each, positions)
    ours = race.Entry(race.OURS, "float32", lambda: draw(*inputs).block_until_ready())

    half_width, half_height = scenes.PILLAR_HALF_WIDTH_M, scenes.PILLAR_HEIGHT_M / 2
    size = [half_width, half_width, half_height]
    pillars = [
        (scenes.SHAPES[shape], [*xy.tolist(), half_height], size, list(camera.PILLAR_RGB[colour]))
        for xy, colour, shape in zip(scene.pillar_xy, scene.colour, scene.shape, strict=True)
    ]
    lens = (camera.WIDTH, camera.HEIGHT, camera.VERTICAL_FOV_DEG)
    rotation = np.asarray(camera.gimbal(positions[0]).rotation)
    views = Views(*lens, rotation, positions, scenes.ROOM_HALF_WIDTH_M, camera.TILE_M, pillars)
    peers, missing = race.peers("pybullet_frames", views)
    results = race.run([ours, *(race.Entry(*peer) for peer in peers)])
    return race.row("render", results, missing) | {"frames": FRAMES}


def train_frames(config: ConfigDict) -> dict[str, Any]:
    """A step on frames already drawn. The cost is the error after equal training, on equal data."""
    flown = {split: data.explore(split_key(split, 0), range(64)) for split in ("train", "val")}
    flights = jax.device_put(
        {s: own | {"starts": recordings.stretch_starts(own, 1)} for s, own in flown.items()}
    )

    def batch(split: str, number: int) -> Frames:
        key = jax.random.fold_in(split_key(split, 1), number)
        return jax.tree.map(np.array, _draw(flights[split], key, config.train.batch_size))

    def error_m(make: Callable[[], Learner]) -> float:
        learner, errors = make(), []
        for step in range(TRAINING_STEPS):
            learner.step(batch("train", step))
        for frames in (batch("val", number) for number in range(_VAL_BATCHES)):
            errors.append((learner.predict(frames) - frames.offset)[frames.in_view])
        return float(np.median(np.linalg.norm(np.concatenate(errors), axis=-1)))

    first = batch("train", 0)
    peers, missing = race.peers("torch_encoder", TRAINING_STEPS)
    entries = [
        race.Entry(
            library,
            settings,
            functools.partial(make().step, first),
            functools.partial(error_m, make),
        )
        for library, settings, make in [
            (race.OURS, "float32", lambda: _Learner(config, first)),
            *peers,
        ]
    ]
    line = race.row("train_frames", race.run(entries), missing)
    return line | {"frames": config.train.batch_size, "flops": _Learner(config, first).flops(first)}


@functools.partial(jax.jit, static_argnames="size")
def _draw(flights: dict[str, Array], key: Array, size: int) -> Frames:
    drawn = Batch(**recordings.draw_stretches(flights, key, size, 1, True))
    return Frames(drawn.image, drawn.state[:, 0], drawn.offset[:, 0], drawn.in_view[:, 0])


class _Learner:
    """The drone's encoder, offset head and optimiser."""

    def __init__(self, config: ConfigDict, example: Frames) -> None:
        model = training.world_model(config)
        optimiser = train_loop.muon(config.train.learning_rate, TRAINING_STEPS)
        params = jax.jit(model.init)(jax.random.key(0), *example[:2], example.offset[:, 0])[
            "params"
        ]
        used = ("image_encoder", "state_encoder", "fusion", "offset_head")
        params = {"params": {name: params[name] for name in used}}

        def predict(params: Any, batch: Frames) -> Array:
            bound = model.bind(params)
            return bound.offsets(bound.encode(batch.image, batch.state))

        def loss(params: Any, batch: Frames) -> Array:
            squares = ((predict(params, batch) - batch.offset) ** 2).sum(-1)
            return jnp.sqrt(squares + 1e-6).mean(where=batch.in_view)

        def step(state: tuple[Any, Any], batch: Frames) -> tuple[Any, Any]:
            updates, moments = optimiser.update(jax.grad(loss)(state[0], batch), *state[::-1])
            return optax.apply_updates(state[0], updates), moments

        self._state = params, jax.jit(optimiser.init)(params)
        self._predict, self._step = jax.jit(predict), device.jit(step, donate_argnums=0)

    def step(self, batch: Frames) -> None:
        self._state = jax.block_until_ready(self._step(self._state, batch))

    def predict(self, batch: Frames) -> np.ndarray:
        return np.asarray(self._predict(self._state[0], batch))

    def flops(self, batch: Frames) -> float:
        analysis: Any = self._step.lower(self._state, batch).cost_analysis()
        return float(analysis["flops"])
