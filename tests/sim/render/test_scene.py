import mujoco
import numpy as np
import pytest

from benchmarks.harness.rigs import edited_rig, two_motor_rig
from runtime import load_rig
from runtime.rig.templates import template_names
from sim.physics.model import build_model
from sim.render.scene import scene_of

NO_SHAPES = {
    '<geom type="cylinder"': '<inertial pos="0 0 .1" mass=".1" diaginertia="1e-3 1e-3 1e-5"/><!--',
    '0.1 1"/>': "-->",
}


@pytest.mark.parametrize("name", [*template_names(), "two motors", "no shapes"])
def test_the_camera_sees_every_part_wherever_it_goes(name, tmp_path):
    makers = {
        "two motors": lambda: two_motor_rig(tmp_path),
        "no shapes": lambda: edited_rig(tmp_path, xml=NO_SHAPES, template="pendulum"),
    }
    rig = makers.get(name, lambda: load_rig(name))()
    (model, camera), bare = scene_of(rig), build_model(rig)
    assert model.nq == bare.nq
    assert (model.geom_size[: bare.ngeom] == bare.geom_size).all()

    data, view, scene = mujoco.MjData(model), mujoco.MjvCamera(), mujoco.MjvScene(model, 100)
    view.lookat, view.distance, view.azimuth, view.elevation = camera[:4]
    furthest = 0.0
    for share in np.linspace(-0.5, 0.5, 9):
        for joint_name, joint in rig.settings.joints.items():
            data.joint(joint_name).qpos = share * (joint.travel or 2 * np.pi)
        mujoco.mj_kinematics(model, data)
        mujoco.mjv_updateCamera(model, data, view, scene)
        eye = mujoco.mjv_averageCamera(*scene.camera)
        rays = data.xipos[model.body_weldid > 0] - eye.pos
        slopes = rays @ np.c_[np.cross(eye.forward, eye.up), eye.up] / (rays @ eye.forward)[:, None]
        edges = np.array([4 / 3, 1]) * eye.frustum_top / eye.frustum_near
        furthest = max(furthest, np.abs(slopes / edges).max())
    assert 0.15 < furthest < 1
