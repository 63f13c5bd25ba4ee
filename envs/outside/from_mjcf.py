"""An MJCF file and a reward function as a Gymnasium environment, on MuJoCo's own engine."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.envs.registration import EnvSpec
from jaxtyping import Float
from mujoco import rollout

from envs.outside import instances
from envs.outside.instances import Source
from envs.outside.spaces import UnsupportedError

_TICK_S = 0.02  # By default, an action is held for about this long.
_PHYSICS = mujoco.mjtState.mjSTATE_FULLPHYSICS


class Simulator:
    """A state is qpos, qvel, act and sensordata, joined. It holds all that the next depends on."""

    def __init__(self, path: str, frame_skip: int | None = None) -> None:
        try:
            self.model = model = mujoco.MjModel.from_xml_path(path)
        except ValueError as error:
            raise UnsupportedError(" ".join(str(error).split())) from None
        # So the next state depends on this one alone, however the steps are cut up.
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_WARMSTART
        if not model.nu:
            raise UnsupportedError("it has no actuator")
        if unbounded := np.flatnonzero(~model.actuator_ctrllimited).tolist():
            name = model.actuator(unbounded[0]).name or unbounded[0]
            raise UnsupportedError(f"its actuator {name!r} has no ctrlrange. Give it one")
        self.size = model.nq + model.nv + model.na + model.nsensordata
        if mujoco.mj_stateSize(model, _PHYSICS) != 1 + model.nq + model.nv + model.na:
            raise UnsupportedError("its plugins or delays keep a state that is not observed")
        if frame_skip is None:
            frame_skip = max(1, round(_TICK_S / model.opt.timestep))
        if not isinstance(frame_skip, int) or not 0 < frame_skip <= 10_000:
            raise UnsupportedError("frame_skip must be a whole number from 1 to 10,000")
        self.frame_skip, self._per_thread = frame_skip, threading.local()

    def advance(
        self,
        state: Float[Any, "... state"],
        action: Float[Any, "... action"],
        steps: int | None = None,
    ) -> Float[np.ndarray, "... state"]:
        """The state after holding the action. It is NaN where the simulation diverges."""
        model, steps = self.model, self.frame_skip if steps is None else steps
        rows = np.asarray(state, float).reshape(-1, self.size)[:, : self.size - model.nsensordata]
        controls = np.asarray(action, float).reshape(-1, 1, model.nu)
        if not hasattr(self._per_thread, "data"):
            self._per_thread.data = mujoco.MjData(model)
        # Sensors are read at the start of a step, so it takes one more to read them at the end.
        count, start = steps + bool(model.nsensordata or not steps), np.pad(rows, ((0, 0), (1, 0)))
        mujoco.set_mju_user_warning(_ignore)  # Or each divergence is printed, and logged to a file.
        path, sensors = rollout.rollout(model, self._per_thread.data, start, controls, nstep=count)
        physics = path[:, steps - 1] if steps else start
        after = np.c_[physics[:, 1:], sensors[:, -1]]
        # MuJoCo resets a diverged simulation, clock included, or leaves it standing.
        sound = np.isclose(path[:, -1, 0], count * model.opt.timestep) & (
            abs(after) < mujoco.mjMAXVAL
        ).all(1)
        return np.where(sound[:, None], after, np.nan).reshape(np.shape(state))


class MjcfEnv(gymnasium.Env):
    """An episode starts from the first keyframe, or the default pose, with uniform noise on it."""

    def __init__(
        self,
        path: str,
        reward: Callable[..., tuple[Any, Any]],
        frame_skip: int | None = None,
        reset_noise: float = 0.1,
    ) -> None:
        """`reward` takes (state, action, next state), and also says whether the episode is over."""
        self.simulator = Simulator(path, frame_skip)
        self._reward = reward
        self._noise = float(reset_noise)
        bounds = self.simulator.model.actuator_ctrlrange.T
        self.action_space = gymnasium.spaces.Box(*bounds, dtype=np.float64)
        self.observation_space = gymnasium.spaces.Box(
            -np.inf, np.inf, (self.simulator.size,), float
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        model = self.simulator.model
        data = mujoco.MjData(model)
        if model.nkey:
            mujoco.mj_resetDataKeyframe(model, data, 0)
        shift, push = self.np_random.uniform(-self._noise, self._noise, (2, model.nv))
        mujoco.mj_integratePos(
            model, data.qpos, shift, 1
        )  # Which keeps quaternions of unit length.
        state = np.concatenate([data.qpos, data.qvel + push, data.act, data.sensordata])
        self._state = self.simulator.advance(state, data.ctrl, steps=0)
        return self._state, {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, Any, Any, bool, dict]:
        before, self._state = self._state, self.simulator.advance(self._state, action)
        return self._state, *self._reward(before, action, self._state), False, {}


def register(name: str, path: str, reward: Callable[..., tuple[Any, Any]]) -> None:
    gymnasium.registry[name] = EnvSpec(name, lambda **options: MjcfEnv(path, reward, **options))


@functools.cache
def advancing(source: Source) -> Callable[..., np.ndarray]:
    return instances.take(source).unwrapped.simulator.advance


def compiled(path: str) -> bytes:
    """The model as MuJoCo saves it, which changes with any file that it includes. Empty if bad."""
    try:
        model = mujoco.MjModel.from_xml_path(path)
    except ValueError:
        return b""
    mujoco.mj_saveModel(model, None, buffer := np.zeros(mujoco.mj_sizeModel(model), np.uint8))
    return buffer.tobytes()


def _ignore(message: str) -> None:
    pass
