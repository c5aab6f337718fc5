"""A rig's model as a fit needs it, and what can be learned of it by asking MuJoCo."""

from collections.abc import Container

import mujoco
import numpy as np

from runtime.rig import Rig
from runtime.util.arrays import Floats
from sim.physics.dynamics import SmoothDynamics
from sim.physics.model import build_model, set_timestep
from sim.physics.rolling import rolling_of

USUAL_ACCELERATION_M_S2 = 9.81
TIME_SCALES_S, BALL_TIME_SCALE_S = (0.06, 0.25), 0.7


class Mechanism:
    """Arrays have an element for each joint of rig.toml."""

    def __init__(self, rig: Rig, logged: Container[str] | None = None) -> None:
        """`logged` are the joints whose motion is known, if not all."""
        self.rig, self.model = rig, build_model(rig, with_objects=False)  # a rig is recorded empty
        model, joints = self.model, rig.settings.joints
        self.logged = np.array(
            [
                (logged is None or name in logged) and not (j.duty and j.wheel_diameter_m)
                for name, j in joints.items()
            ]
        )
        self.rolling, self._smooth = (
            rolling_of(model, rig),
            SmoothDynamics(rig) if rig.settings.imu else None,
        )
        self._is_pitch = np.array([joint.is_pitch for joint in joints.values()])
        # Fitted with the step that evaluation takes, the estimates make up for that step's error.
        set_timestep(model, rig.settings)
        self.qpos = np.array([model.joint(name).qposadr[0] for name in joints])
        self.dofs = np.array([model.joint(name).dofadr[0] for name in joints])
        # A log's zero may be anywhere, and its rail longer. Hitting a stop makes an outlier.
        model.jnt_limited[[model.joint(name).id for name in joints]] = False

        rng = np.random.default_rng(0)
        poses = [np.zeros(len(joints)), *rng.uniform(-np.pi, np.pi, (8, len(joints)))]
        stiffnesses = np.array([self.stiffness(pose) for pose in poses])
        self.zero_matters = np.abs(stiffnesses).max(axis=(0, 1)) > 1e-3
        fastest = np.sqrt(np.abs(np.linalg.eigvals(stiffnesses[0])).max())
        # The time in which an error grows by e near the model's zero, or a swing turns a radian.
        self.time_scale_s = float(np.clip(1 / max(fastest, 1e-9), *TIME_SCALES_S))
        if rig.settings.balls:  # whose sensor's noise hides any short move
            self.time_scale_s = BALL_TIME_SCALE_S
        slides = [joint.slides for joint in joints.values()]
        accelerations = np.where(slides, USUAL_ACCELERATION_M_S2, self.time_scale_s**-2)
        self.usual_forces: Floats = model.dof_M0[self.dofs] * accelerations

    def stiffness(self, pose: Floats) -> Floats:
        """How each joint's acceleration changes with each one's position."""
        nudges = 1e-4 * np.eye(len(pose))
        changes = [self._acceleration(pose + n) - self._acceleration(pose - n) for n in nudges]
        return np.column_stack(changes) / 2e-4

    def sticking_rad(self, j: int) -> float:
        """How far from the vertical its friction can hold a joint that hangs."""
        data = mujoco.MjData(self.model)
        data.qpos[self.qpos[j]] = list(self.rig.settings.joints.values())[j].rest + np.pi / 2
        mujoco.mj_forward(self.model, data)
        weight = abs(data.qfrc_bias[self.dofs[j]]) + 1e-12
        return float(np.arcsin(min(self.model.dof_frictionloss[self.dofs[j]] / weight, 1)))

    def _acceleration(self, pose: Floats) -> Floats:
        if self._smooth:  # with no floor it would only fall. It is linear only about upright
            still = np.zeros(len(pose) + len(self.rig.settings.motors))
            return self._smooth.accelerations(np.r_[np.sin(pose) * self._is_pitch, still][None])[0]
        data = mujoco.MjData(self.model)
        data.qpos[self.qpos] = pose
        mujoco.mj_forward(self.model, data)
        return np.array(data.qacc_smooth[self.dofs])
