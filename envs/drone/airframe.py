"""A Crazyflie 2 in MuJoCo (MJX): four rotors, the onboard controller and its drifting estimate."""

import contextlib
import functools
import io
import warnings

import chex
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

with contextlib.redirect_stdout(io.StringIO()):  # MJX prints a notice about its optional back end.
    from mujoco import mjx

TICK_S = 0.2
PHYSICS_STEP_S = 0.01
MAX_SPEED_M_S = 0.5
MAX_LEAD_M = 0.3
STATE_SIZE = 11

GRAVITY_M_S2 = 9.81
MASS_KG = 0.027
INERTIA_KG_M2 = (1.4e-5, 1.4e-5, 2.17e-5)
ARM_M = 0.0397
RADIUS_M = 0.06  # To the propeller tips.
DRAG_N_S_M = 0.015
MAX_ROTOR_THRUST_N = 2.25 * MASS_KG * GRAVITY_M_S2 / 4
YAW_TORQUE_PER_THRUST_M = 0.025
MAX_TILT_DEG = 35.0
ROTORS = ((1, -1, -1), (-1, -1, 1), (-1, 1, -1), (1, 1, 1))  # Signs of x, y and the yaw torque.

DRIFT_STD_M = (0.03, 0.03, 0.01)
DRIFT_TIME_S = 3.0
DRIFT_SMOOTHING_S = 0.3

# Accelerations per unit error. The attitude loop is several times faster than the position loop.
POSITION_GAIN, VELOCITY_GAIN = 9.0, 6.0
ATTITUDE_GAIN, RATE_GAIN = 625.0, 40.0
# Outdoors: a proportional velocity loop, and a stiff hold for Stop and for altitude.
TRACKING_GAIN = 2.0
HOLD_POSITION_GAIN, HOLD_VELOCITY_GAIN = 25.0, 10.0


@chex.dataclass(frozen=True)
class Flight:
    """MuJoCo's state and the controller's."""

    qpos: Float[Array, "7"]
    qvel: Float[Array, "6"]
    setpoint: Float[Array, "3"]
    raw_drift: Float[Array, "3"]
    drift: Float[Array, "3"]  # The position estimate minus the true position.

    @property
    def position(self) -> Array:
        return self.qpos[..., :3]

    @property
    def speed_m_s(self) -> Array:
        return jnp.linalg.norm(self.qvel[..., :3], axis=-1)


@chex.dataclass(frozen=True)
class Outdoors:
    """One tick's conditions. Under them, the controller holds position only when told to."""

    wind_m_s: Float[Array, "2"]
    payload_share: Float[Array, ""]  # Of the airframe's mass. The controller knows nothing of it.
    holding: Bool[Array, ""]


def mujoco_model() -> mujoco.MjModel:
    """The airframe alone. It has no contacts: touching a pillar ends the episode."""
    reach = ARM_M / 2**0.5
    sites = "".join(
        f'<site name="rotor{i}" pos="{x * reach} {y * reach} 0"/>'
        for i, (x, y, _) in enumerate(ROTORS)
    )
    motors = "".join(
        f'<motor site="rotor{i}" gear="0 0 1 0 0 {spin * YAW_TORQUE_PER_THRUST_M}"'
        f' ctrlrange="0 {MAX_ROTOR_THRUST_N}"/>'
        for i, (_, _, spin) in enumerate(ROTORS)
    )
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option timestep="{PHYSICS_STEP_S}" gravity="0 0 {-GRAVITY_M_S2}">
            <flag constraint="disable" eulerdamp="disable"/>
          </option>
          <worldbody>
            <body name="drone">
              <freejoint/>
              <inertial pos="0 0 0" mass="{MASS_KG}"
                        diaginertia="{" ".join(map(str, INERTIA_KG_M2))}"/>
              {sites}
            </body>
          </worldbody>
          <actuator>{motors}</actuator>
        </mujoco>""")
    model.dof_damping[:3] = DRAG_N_S_M
    return model


def hovering(position: Float[Array, "3"], key: PRNGKeyArray) -> Flight:
    """A level hover at `position`, with the drift drawn from its stationary distribution."""
    drift = jnp.array(DRIFT_STD_M) * jax.random.normal(key, (3,))
    return Flight(
        qpos=jnp.concatenate([position, jnp.array([1.0, 0, 0, 0])]),
        qvel=jnp.zeros(6),
        setpoint=(position + drift).at[2].set(position[2]),
        raw_drift=drift,
        drift=drift,
    )


def cap_norm(vector: Array, limit: float | Array) -> Array:
    """Shortens vectors along the last axis to at most `limit`."""
    parts = vector.T  # As a planner holds its candidates.
    norm = jnp.sqrt(sum(parts[axis] ** 2 for axis in range(len(parts))))
    return (parts * (limit / jnp.maximum(norm, limit))).T


@jax.jit  # Every agent's tick then shares one trace of MJX, which takes a second to make.
def fly(
    flight: Flight,
    command_xy: Float[Array, "2"],
    key: PRNGKeyArray,
    outdoors: Outdoors | None = None,
) -> tuple[Flight, Flight]:
    """Follows a planar velocity command for one tick. Also returns the state after every step."""
    model, blank = jax.tree.map(jnp.asarray, _mjx_model())
    if outdoors is not None:
        # The joint's damping is the drag of still air, so this makes it that of the relative wind.
        blank = blank.replace(qfrc_applied=jnp.pad(DRAG_N_S_M * outdoors.wind_m_s, (0, 4)))
        load = 1 + outdoors.payload_share
        masses = {name: load * getattr(model, name) for name in ("body_mass", "body_subtreemass")}
        model = model.replace(**masses)
    velocity = jnp.append(cap_norm(command_xy, MAX_SPEED_M_S), 0.0)
    kept = np.exp(-PHYSICS_STEP_S / DRIFT_TIME_S)
    kicks = jax.random.normal(key, (round(TICK_S / PHYSICS_STEP_S), 3))

    def physics_step(flight: Flight, kick: Array) -> tuple[Flight, Flight]:
        raw_drift = kept * flight.raw_drift + np.sqrt(1 - kept**2) * jnp.array(DRIFT_STD_M) * kick
        drift = flight.drift + PHYSICS_STEP_S / DRIFT_SMOOTHING_S * (raw_drift - flight.drift)
        estimate = flight.position + drift
        lead = flight.setpoint + PHYSICS_STEP_S * velocity - estimate
        lead = jnp.append(cap_norm(lead[:2], MAX_LEAD_M), lead[2])
        shortfall = velocity - flight.qvel[:3]
        acceleration = POSITION_GAIN * lead + VELOCITY_GAIN * shortfall
        if outdoors is not None:
            held = jnp.array([outdoors.holding, outdoors.holding, True])
            lead *= held
            hold = HOLD_POSITION_GAIN * lead + HOLD_VELOCITY_GAIN * shortfall
            acceleration = jnp.where(held, hold, TRACKING_GAIN * shortfall)
        thrusts = rotor_thrusts(flight, acceleration, velocity)
        # MJX's own use of np.append draws a warning from NumPy 2.6.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            data = mjx.step(model, blank.replace(qpos=flight.qpos, qvel=flight.qvel, ctrl=thrusts))
        flight = Flight(
            qpos=data.qpos,
            qvel=data.qvel,
            setpoint=estimate + lead,
            raw_drift=raw_drift,
            drift=drift,
        )
        return flight, flight

    return jax.lax.scan(physics_step, flight, kicks)


def rotor_thrusts(
    flight: Flight, acceleration: Float[Array, "3"], velocity: Float[Array, "3"]
) -> Float[Array, "4"]:
    """The thrust vector for an acceleration and for still air's drag, aimed by an attitude loop."""
    force = MASS_KG * (acceleration + jnp.array([0, 0, GRAVITY_M_S2])) + DRAG_N_S_M * velocity
    lift = jnp.maximum(force[2], 0.2 * MASS_KG * GRAVITY_M_S2)
    force = jnp.append(cap_norm(force[:2], lift * np.tan(np.radians(MAX_TILT_DEG))), lift)

    rotation = _rotation(flight.qpos[3:])
    force_body = (rotation * force[:, None]).sum(0)
    up_body = force_body / jnp.linalg.norm(force)
    angle_error = jnp.stack([-up_body[1], up_body[0], -rotation[1, 0]])
    torque = jnp.array(INERTIA_KG_M2) * (ATTITUDE_GAIN * angle_error - RATE_GAIN * flight.qvel[3:])

    x, y, spin = np.array(ROTORS).T
    reach = ARM_M / 2**0.5
    wrench_per_thrust = np.stack(
        [np.ones(4), y * reach, -x * reach, spin * YAW_TORQUE_PER_THRUST_M]
    )
    return (np.linalg.inv(wrench_per_thrust) * jnp.append(force_body[2], torque)).sum(-1)


def sense(flight: Flight) -> Float[Array, " state"]:
    """Body velocity, roll, pitch, sine and cosine of yaw, body rates and estimated altitude."""
    rotation = _rotation(flight.qpos[3:])
    roll, pitch = jnp.arctan2(rotation[2, 1], rotation[2, 2]), -jnp.arcsin(rotation[2, 0])
    yaw = jnp.arctan2(rotation[1, 0], rotation[0, 0])
    return jnp.concatenate(
        [
            (rotation * flight.qvel[:3, None]).sum(0),
            jnp.stack([roll, pitch, jnp.sin(yaw), jnp.cos(yaw)]),
            flight.qvel[3:],
            (flight.position + flight.drift)[2:],
        ]
    )


def sensed_speed_m_s(state: Float[Array, " state"]) -> Float[Array, ""]:
    return jnp.linalg.norm(state[:3])


def diverged(flight: Flight) -> Bool[Array, ""]:
    """MuJoCo's own test of a bad state, which MJX does not apply."""
    return ~jnp.all(jnp.abs(jnp.concatenate([flight.qpos, flight.qvel])) < mujoco.mjMAXVAL)


def _rotation(quaternion: Float[Array, "4"]) -> Float[Array, "3 3"]:
    w, x, y, z = quaternion
    return 2 * jnp.array(
        [
            [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
            [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
            [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
        ]
    )


@functools.cache
def _mjx_model() -> tuple[mjx.Model, mjx.Data]:
    """As NumPy arrays. JAX's would stay tied to the devices of the first program that asked."""
    with jax.ensure_compile_time_eval():
        model = mujoco_model()
        return jax.device_get((mjx.put_model(model, impl="jax"), mjx.make_data(model, impl="jax")))
