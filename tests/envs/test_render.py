import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from envs import render

cast = jax.jit(render.render)


def jumble(seed):
    """A floor, a camera, and one of each solid in a random pose."""
    rng = np.random.default_rng(seed)

    def numbers(low, high, count):
        return " ".join(map(str, rng.uniform(low, high, count)))

    solids = "".join(
        f'<geom type="{kind}" size="{numbers(0.15, 0.4, 3)}" pos="{numbers(-0.7, 0.7, 3)}"'
        f' quat="{numbers(-1, 1, 4)}" rgba="{numbers(0.2, 1, 3)} 1"/>'
        for kind in ("box", "cylinder", "sphere", "capsule")
    )
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><worldbody><geom type="plane" size="0 0 1" pos="0 0 -1"/>{solids}'
        '<camera pos="0 -3 1" euler="75 0 0"/></worldbody></mujoco>'
    )
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


@pytest.mark.parametrize("seed", range(5))
def test_depth_ids_and_shading_agree_with_mj_ray(seed):
    model, data = jumble(seed)
    origin, rotation = data.cam_xpos[0], data.cam_xmat[0].reshape(3, 3)
    frame = jax.device_get(
        cast(render.geoms_of(model, data), render.Camera(origin, rotation, 40, 30, 45.0))
    )
    focal, hit, normal, agree = (
        15 / np.tan(np.radians(22.5)),
        np.zeros(1, np.int32),
        np.zeros(3),
        [],
    )
    for row, column in np.ndindex(30, 40):
        ray = rotation @ [(column - 19.5) / focal, (14.5 - row) / focal, -1]
        depth = mujoco.mj_ray(model, data, origin, ray, None, 1, -1, hit, normal)
        agree.append(hit[0] == frame.geom_id[row, column])
        if agree[-1] and hit[0] >= 0:
            assert frame.depth_m[row, column] == pytest.approx(depth, rel=1e-3)
            lit = render.AMBIENT + (1 - render.AMBIENT) * max(normal @ render.TOWARDS_LIGHT, 0)
            np.testing.assert_allclose(
                frame.colour[row, column], 255 * lit * model.geom_rgba[hit[0], :3], atol=2
            )
    assert np.mean(agree) > 0.998
    assert len(np.unique(frame.geom_id)) >= 5


def test_a_ray_along_a_cylinders_axis_meets_its_cap():
    kind = (int(mujoco.mjtGeom.mjGEOM_CYLINDER),)
    can = render.Geoms(
        kind,
        jnp.zeros((1, 3)),
        jnp.eye(3)[None],
        jnp.array([[0.1, 0.25, 0]]),
        jnp.ones((1, 3)),
        jnp.array([True]),
    )
    down = (jnp.zeros(1), jnp.zeros(1), -jnp.ones(1))
    assert render.cast(can, jnp.array([0.05, 0, 1]), down)[0] == pytest.approx(0.75)
    assert render.cast(can, jnp.array([0.15, 0, 1]), down)[1] == render.NO_GEOM
    assert (
        render.cast(can.replace(visible=jnp.array([False])), jnp.array([0, 0, 1.0]), down)[1]
        == render.NO_GEOM
    )
