"""A rig that stands on two wheels: its floor, its tyres, and the motion that rolling allows.

Its model has a body with slides along x, y and z, and hinges for its heading and its pitch.
"""

import mujoco
import numpy as np

from runtime.rig import Rig
from runtime.util import BadInput
from runtime.util.arrays import Floats

IMU_SITE = "imu"
GRIP = 0.9  # of rubber on a desk
SINKING_M = 0.0004  # of a tyre into MuJoCo's soft floor, at rest
FLOOR_SIZE_M = 0.6  # that is drawn; it has no edge


def add_floor(spec: mujoco.MjSpec, rig: Rig) -> None:
    """Sizes the wheels, gives each a tyre that touches at one point, and adds the accelerometer."""
    joints = rig.settings.joints
    body = spec.joint(next(name for name, joint in joints.items() if joint.is_pitch)).parent
    for geom in spec.geoms:  # they touch the floor, and nothing else
        geom.contype, geom.conaffinity = int(geom.parent == body), 0
    for name in rig.settings.driven_joints:
        wheel, radius_m = spec.joint(name).parent, (joints[name].wheel_diameter_m or 0) / 2
        for geom in wheel.geoms:
            geom.size[0] = radius_m
        tyre = wheel.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[radius_m, 0, 0], mass=0)
        tyre.conaffinity, tyre.friction[0], tyre.rgba[3], tyre.group = 0, GRIP, 0, 3
        body.pos[2] = radius_m - SINKING_M - wheel.pos[2]
    floor = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, FLOOR_SIZE_M])
    floor.contype, floor.friction[0], floor.rgba[3], floor.group = 0, 0.3, 0, 3
    if spec.site(IMU_SITE) is None:
        body.add_site(name=IMU_SITE)
    kinds = mujoco.mjtSensor.mjSENS_ACCELEROMETER, mujoco.mjtObj.mjOBJ_SITE
    spec.add_sensor(type=kinds[0], objtype=kinds[1], objname=IMU_SITE)


class Rolling:
    """Its indices are into the model's positions and speeds alike."""

    def __init__(self, model: mujoco.MjModel, rig: Rig) -> None:
        joints, wheels = rig.settings.joints, rig.settings.driven_joints
        names = {joint.is_pitch: name for name, joint in joints.items() if joint.mpu6050}
        self.pitch, self.heading = (model.joint(names[is_pitch]).id for is_pitch in (True, False))
        self.wheels = [model.joint(name).id for name in wheels]
        self.slides = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE)
        self.radii_m = np.array([joints[name].wheel_diameter_m for name in wheels]) / 2
        self._model, self.wheel_bodies = model, model.jnt_bodyid[self.wheels]
        x, y, z = np.eye(3)
        axes = model.jnt_axis[[*self.slides, self.heading, self.pitch, *self.wheels]]
        is_shaped = model.nq == model.njnt == len(axes) == 7 and self.heading < self.pitch
        if not (is_shaped and np.allclose(axes, [x, y, z, z, y, y, y]) and self.track_m > 0):
            raise BadInput(
                f"{rig.model_path}: a rig on wheels has slides along x, y and z, then its heading "
                "about z, then its pitch about y; and two wheels that turn about y, of which the "
                "first motor's is at the greater y.\nStart from `poise init --template balancer`."
            )

    @property
    def track_m(self) -> float:
        left, right = self._model.body_pos[self.wheel_bodies, 1]
        return float(left - right)

    def basis(self) -> Floats:
        """The model's speeds, at a heading of zero, for a unit of the pitch's and each wheel's."""
        basis = np.zeros((self._model.nv, 3))
        basis[[self.pitch, *self.wheels], range(3)] = 1
        rims = self.radii_m[:, None] * np.array([[1, 1, 0], [1, 0, 1]])
        basis[self.slides[0]], basis[self.heading] = (
            rims.mean(axis=0),
            np.diff(rims, axis=0) / self.track_m,
        )
        return basis

    def set_rolling(self, positions: Floats, speeds: Floats) -> Floats:
        """The speeds, (rigs, all), with those along the floor as the wheels make them."""
        forwards = speeds[:, [self.pitch, *self.wheels]] @ self.basis()[self.slides[0]]
        heading_rad, speeds = positions[:, self.heading], speeds.copy()
        speeds[:, self.slides] = np.c_[np.cos(heading_rad), np.sin(heading_rad), 0 * forwards]
        speeds[:, self.slides] *= forwards[:, None]
        return speeds


def rolling_of(model: mujoco.MjModel, rig: Rig) -> Rolling | None:
    return Rolling(model, rig) if rig.settings.imu else None
