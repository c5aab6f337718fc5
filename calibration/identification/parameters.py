"""What a fit may change in a rig, and how far each is expected to be from the rig's own value."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import mujoco
import numpy as np
from msgspec.structs import replace

from calibration.identification.mechanism import Mechanism
from runtime.policy.signals import Floats
from runtime.rig import Rig
from runtime.rig.hardware import Motor
from runtime.rig.schema import BodyPhysics, JointPhysics, Physics
from runtime.rig.values import MAX_DEAD_BAND
from sim.model import body_names

MAX_DELAY_S = 0.1
# Of a body, as in [randomise]: its inertia also grows with its mass and the square of its length.
BODY_DOUBTS = {"mass": 0.7, "length": 0.5, "inertia": 0.5}
FACTORS = (*BODY_DOUBTS, "strength", "speed", "gain")  # fitted as logarithms


class Parameter(NamedTuple):
    kind: str
    owner: str  # a body, joint or motor
    usual: float
    doubt: float  # one standard deviation of the prior
    low: float
    high: float


@dataclass(frozen=True)
class Freedom:
    """What a log leaves open, besides the physics."""

    motors: Collection[str]  # those whose commands it holds
    delay_s: tuple[float, float]  # the range of the delay that it does not show
    zero_doubt: float
    unscaled: Collection[str] = ()  # joints whose unit is a guess


@dataclass(frozen=True)
class Candidate:
    """A rig, and how a log's numbers map onto it: position = gain * logged + zero."""

    rig: Rig
    delay_s: float
    gains: Floats
    zeros: Floats
    payloads_kg: dict[int, float] = field(default_factory=dict)  # by body; no part of the rig


class Parameters:
    """A point in their space counts each one's doubts from its usual value."""

    def __init__(self, mechanism: Mechanism, freedom: Freedom) -> None:
        self.mechanism, self.freedom = mechanism, freedom
        self._rig, self._model = mechanism.rig, mechanism.model
        self._bodies = {
            name: body
            for body, name in enumerate(body_names(self._model))
            if self._model.body_weldid[body]
        }
        self.all = [*self._of_bodies(), *self._of_joints(), *self._of_motors()]
        self._usual, self.doubts, low, high = np.array([p[2:] for p in self.all]).T
        self._bounds = np.array([low, high])
        self.low, self.high = (self._bounds - self._usual) / self.doubts

    def values(self, point: Floats) -> dict[tuple[str, str], float]:
        """By kind and owner. A factor is given as such, not as its logarithm."""
        values = np.clip(self._usual + self.doubts * point, *self._bounds)
        return {
            (p.kind, p.owner): float(np.exp(value) if p.kind in FACTORS else value)
            for p, value in zip(self.all, values, strict=True)
        }

    def candidate(self, point: Floats) -> Candidate:
        values, settings = self.values(point), self._rig.settings
        physics = Physics(
            {name: self._body(name, values) for name in self._bodies},
            {name: self._joint(name, values) for name in settings.joints},
        )
        motors = settings.motors | {
            name: _motor(settings.motors[name], name, values) for name in self.freedom.motors
        }
        return Candidate(
            replace(self._rig, settings=replace(settings, motors=motors), physics=physics),
            values.get(("delay", ""), 0.0),
            np.array([values.get(("gain", name), 1.0) for name in settings.joints]),
            np.array([values.get(("zero", name), 0.0) for name in settings.joints]),
            {body: values.get(("payload", name), 0.0) for name, body in self._bodies.items()},
        )

    def _of_bodies(self) -> Iterator[Parameter]:
        for name, body in self._bodies.items():
            for kind, doubt in BODY_DOUBTS.items():
                if kind == "mass" or self._turns(body):
                    yield _factor(kind, name, doubt)
            low_kg, high_kg = self._rig.settings.randomise.payload_kg.get(name, (0.0, 0.0))
            if high_kg:
                doubt_kg = high_kg  # so wide that it, and not the rig's own masses, takes up a load
                yield Parameter("payload", name, (low_kg + high_kg) / 2, doubt_kg, 0, high_kg)

    def _turns(self, body: int) -> bool:
        """Only the mass of a body that merely slides has any effect."""
        model = self._model
        while body:
            if (model.jnt_type[model.jnt_bodyid == body] != mujoco.mjtJoint.mjJNT_SLIDE).any():
                return True
            body = model.body_parentid[body]
        return False

    def _of_joints(self) -> Iterator[Parameter]:
        mechanism, model, settings = self.mechanism, self._model, self._rig.settings
        for j, (name, joint) in enumerate(settings.joints.items()):
            dof, force = mechanism.dofs[j], mechanism.usual_forces[j]
            damping = model.dof_M0[dof] / mechanism.time_scale_s
            if armature := model.dof_armature[dof]:
                yield Parameter("armature", name, armature, armature, 0, np.inf)
            for kind, usual, natural in (
                ("friction", model.dof_frictionloss[dof], force),
                ("damping", model.dof_damping[dof], damping),
            ):
                yield Parameter(kind, name, usual, usual + 0.1 * natural, 0, np.inf)
            if mechanism.zero_matters[j]:
                doubt = self.freedom.zero_doubt
                yield Parameter("zero", name, 0, doubt, -5 * doubt, 5 * doubt)
            elif name in settings.driven_joints:
                yield Parameter("bias", name, 0, 0.03 * force, -force, force)
                if joint.travel:
                    yield Parameter("stiffness", name, 0, 0.1 * force / joint.travel, 0, np.inf)
            if name in self.freedom.unscaled:
                yield _factor("gain", name, 0.7)

    def _of_motors(self) -> Iterator[Parameter]:
        for name, motor in self._rig.settings.motors.items():
            if name in self.freedom.motors:
                yield _factor("strength", name, 0.7)
                yield _factor("speed", name, 1.0)
                widest = min(MAX_DEAD_BAND, 0.9 * motor.max_duty)
                for kind, usual in zip(("backwards", "forwards"), motor.dead_bands, strict=True):
                    yield Parameter(kind, name, min(usual, widest), 0.05, 0, widest)
        if self.freedom.motors:
            low_s, high_s = self.freedom.delay_s
            yield Parameter("delay", "", 0, high_s / 5, low_s, high_s)

    def _body(self, name: str, values: dict[tuple[str, str], float]) -> BodyPhysics:
        model, body = self._model, self._bodies[name]
        mass, length, inertia = (values.get((kind, name), 1.0) for kind in BODY_DOUBTS)
        parent = model.body_parentid[body]
        parents_length = values.get(("length", model.body(parent).name or f"#{parent}"), 1.0)
        return BodyPhysics(
            float(model.body_mass[body] * mass),
            tuple((model.body_inertia[body] * mass * length**2 * inertia).tolist()),
            tuple((model.body_ipos[body] * length).tolist()),
            tuple((model.body_pos[body] * parents_length).tolist()),
        )

    def _joint(self, name: str, values: dict[tuple[str, str], float]) -> JointPhysics:
        kinds = ("armature", "damping", "friction", "bias", "stiffness")
        return JointPhysics(*(values.get((kind, name), 0.0) for kind in kinds))


def _factor(kind: str, owner: str, doubt: float) -> Parameter:
    return Parameter(kind, owner, 0, doubt, -5 * doubt, 5 * doubt)


def _motor(motor: Motor, name: str, values: dict[tuple[str, str], float]) -> Motor:
    factors = {"stall_force_n": "strength", "stall_torque_n_m": "strength"}
    factors |= {"free_speed_m_s": "speed", "free_speed_rad_s": "speed"}
    scaled = {
        key: getattr(motor, key) * values[kind, name]
        for key, kind in factors.items()
        if getattr(motor, key)
    }
    bands = values["backwards", name], values["forwards", name]
    return replace(motor, dead_band_duty=bands, **scaled)
