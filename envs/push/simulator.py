"""Many arms, each with its own objects, stepped by MuJoCo on all cores."""

import joblib
import mujoco
import numpy as np
from jaxtyping import Bool, Float, Int
from mujoco.batch import Batch
from scipy.spatial.transform import Rotation

from envs.push import arm, objects, scenes
from envs.push.objects import MAX_OBJECTS
from envs.push.scenes import Scene

FRICTION = 0.5
# A contact type that nothing accepts. Type 0 would drop the geom from the bounding volumes, and
# models of different sizes cannot share a batch.
_UNANSWERED = 4
_ARM = slice(arm.JOINTS)
_OBJECTS = slice(arm.JOINTS, None)


def mujoco_model(scene: Scene) -> mujoco.MjModel:
    """One scene's model. All have the same bodies and geoms; unused geoms touch and weigh nothing.

    The table is an endless plane: an object has left it when its centre passes the edge.
    """
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <compiler angle="radian"/>
          <size memory="1M"/>
          <option timestep="{arm.PHYSICS_STEP_S}" integrator="implicitfast"
                  cone="elliptic" tolerance="1e-6"/>
          <default><geom friction="{FRICTION}"/></default>
          <worldbody>
            <geom name="table" type="plane" size="0 0 1" rgba="0.86 0.8 0.7 1"/>
            {arm.body_xml()}
            {"".join(map(_object_xml, scene.kind, scene.scale))}
          </worldbody>
          <actuator>{arm.actuator_xml()}</actuator>
        </mujoco>""")


def _object_xml(kind: int, scale: float) -> str:
    half, offset, yaw = objects.parts(kind, np.asarray(scale or 1.0))
    volume = half.prod(-1) * [2 * np.pi, 8, 8]
    mass_g, rgb, *_ = list(objects.KINDS.values())[kind]
    geoms = ""
    for part, (length, width, height) in enumerate(np.maximum(half, 1e-3)):
        solid = int(scale > 0 and volume[part] > 0)
        box = f'"box" size="{length} {width} {height}"'
        cylinder = f'"cylinder" size="{length} {height}"'
        shape = box if part else cylinder
        geoms += f"""
            <geom type={shape} pos="{offset[part]} 0 {height}" euler="0 0 {yaw[part]}"
                  mass="{mass_g / 1000 * volume[part] / volume.sum()}"
                  contype="{solid or _UNANSWERED}" conaffinity="{3 * solid}"
                  rgba="{rgb[0]} {rgb[1]} {rgb[2]} {solid}"/>"""
    return f'<body gravcomp="{int(scale == 0)}" simple="false"><freejoint/>{geoms}</body>'


class Simulator:
    """Holds a scene in each slot."""

    def __init__(self, slots: int) -> None:
        empty = scenes.upright([0], [0], np.zeros(3))
        self._models = slots * [mujoco_model(empty)]
        self._batch = Batch(self._models[0], slots, nthread=joblib.cpu_count())
        self._kind, self._scale = np.tile(empty.kind, (slots, 1)), np.tile(empty.scale, (slots, 1))

    @property
    def scene(self) -> Scene:
        """A copy of every slot's scene as it now stands."""
        pose = self._batch.qpos[:, _OBJECTS].reshape(-1, MAX_OBJECTS, 7)
        return Scene(kind=self._kind.copy(), scale=self._scale.copy(), pose=pose.copy())

    @property
    def diverged(self) -> Bool[np.ndarray, " slots"]:
        """MuJoCo resets a simulation that diverges, and only its warning counters tell."""
        return self._batch.warning[..., 1].any(-1)

    def load(self, new: dict[int, Scene]) -> None:
        for slot, scene in new.items():
            self._models[slot] = mujoco_model(scene)
            self._kind[slot] = scene.kind
            self._scale[slot] = scene.scale
        self._batch.set_models(self._models)
        self._batch.reset(np.array(list(new)), stage=mujoco.mjtStage.mjSTAGE_NONE)
        for slot, scene in new.items():
            self._batch.qpos[slot, _OBJECTS] = scene.pose.ravel()

    def can_push(self, pushes: Float[np.ndarray, "slots 4"]) -> Bool[np.ndarray, " slots"]:
        """Whether each push is in reach, and starts with the rod's tip clear of every object."""
        scene = self.scene
        tip = np.pad(
            pushes[:, None, :2], ((0, 0), (0, 0), (0, 1)), constant_values=arm.TIP_HEIGHT_M
        )
        turns = Rotation.from_quat(scene.pose[..., 3:].reshape(-1, 4), scalar_first=True)
        local = turns.apply((tip - scene.pose[..., :3]).reshape(-1, 3), inverse=True)
        distance = objects.distance_to(scene.kind, scene.scale, local.reshape(-1, MAX_OBJECTS, 3))
        return arm.in_reach(pushes) & (distance.min(-1) > arm.ROD_RADIUS_M)

    def push(
        self, slots: Int[np.ndarray, " n"], pushes: Float[np.ndarray, "n 4"]
    ) -> Float[np.ndarray, "n steps nq"]:
        """Places the arm at each start, simulates the stroke and the settling, and returns qpos."""
        posture, targets = arm.stroke(pushes)
        self._batch.qpos[slots, _ARM], self._batch.qvel[slots, _ARM] = posture, 0
        return self._batch.rollout(targets.shape[1], targets, ids=slots)["qpos"]
