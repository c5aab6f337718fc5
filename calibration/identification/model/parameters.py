"""What a fit may change in a rig, and how far each is expected to be from the rig's own value."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from runtime.config.values import MAX_DEAD_BAND
from runtime.devices.actuator import Actuator
from runtime.rig import Rig
from runtime.rig.schema.settings import BodyPhysics, JointPhysics, Physics
from runtime.util.arrays import Floats
from sim.physics.mechanism import Mechanism
from sim.physics.model import moving_bodies, rotates

MAX_DELAY_S = 0.1
# Of a body, as in [randomise]: its inertia also grows with its mass and the square of its length.
BODY_PRIOR_STDS = {"mass": 0.7, "length": 0.5, "inertia": 0.5}
FACTORS = (*BODY_PRIOR_STDS, "strength", "speed", "gain", "track")  # fitted as logarithms


class FitParameter(NamedTuple):
    kind: str
    owner: str  # a body, joint or motor
    usual: float
    prior_std: float  # one standard deviation of the prior
    low: float
    high: float


@dataclass(frozen=True)
class Freedom:
    """What a log leaves open, besides the physics."""

    motors: Collection[str]  # those whose commands it holds
    delay_s: tuple[float, float]  # the range of the delay that it does not show
    zero_std: float
    unscaled: Collection[str] = ()  # joints whose unit is a guess


@dataclass(frozen=True)
class Candidate:
    """A rig, and how a log's numbers map onto it: position = gain * logged + zero."""

    rig: Rig
    delay_s: float
    gains: Floats
    zeros: Floats
    payloads_kg: dict[int, float] = field(default_factory=dict)  # by body; no part of the rig


class ParameterSpace:
    """A point in their space counts each one's prior standard deviations from its usual value."""

    def __init__(self, mechanism: Mechanism, freedom: Freedom) -> None:
        self.mechanism, self.freedom = mechanism, freedom
        self._rig, self._model = mechanism.rig, mechanism.model
        self._bodies = moving_bodies(self._model)
        self._wheels = list(mechanism.rolling.wheel_bodies) if mechanism.rolling else []
        self.all = [*self._of_bodies(), *self._of_joints(), *self._of_motors()]
        self._usual, self.prior_stds, low, high = np.array([p[2:] for p in self.all]).T
        self._bounds = np.array([low, high])
        self.low, self.high = (self._bounds - self._usual) / self.prior_stds

    def values(self, point: Floats) -> dict[tuple[str, str], float]:
        """By kind and owner. A factor is given as such, not as its logarithm."""
        values = np.clip(self._usual + self.prior_stds * point, *self._bounds)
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

    def _of_bodies(self) -> Iterator[FitParameter]:
        if self._wheels:
            yield _factor("track", "", 0.3)
        for name, body in self._bodies.items():
            for kind, prior_std in BODY_PRIOR_STDS.items():
                if body in self._wheels:  # whose inertia is taken up by its rotor's
                    break
                if kind == "mass" or rotates(self._model, body):
                    yield _factor(kind, name, prior_std)
            low_kg, high_kg = self._rig.settings.randomise.payload_kg.get(name, (0.0, 0.0))
            if high_kg:
                std_kg = high_kg  # so wide that it, and not the rig's own masses, takes up a load
                yield FitParameter("payload", name, (low_kg + high_kg) / 2, std_kg, 0, high_kg)

    def _of_joints(self) -> Iterator[FitParameter]:
        mechanism, model, settings = self.mechanism, self._model, self._rig.settings
        for j, (name, joint) in enumerate(settings.joints.items()):
            if any(motor.joint == name for motor in settings.steppers.values()):
                continue  # it moves as it is told, whatever resists
            if joint.is_pitch or (
                joint.duty and joint.travel
            ):  # of which only the zero is in doubt
                yield FitParameter("zero", name, 0, self.freedom.zero_std, -0.2, 0.2)
                continue
            dof, force = mechanism.dofs[j], mechanism.usual_forces[j]
            damping = model.dof_M0[dof] / mechanism.time_scale_s
            if armature := model.dof_armature[dof]:
                yield FitParameter("armature", name, armature, armature, 0, np.inf)
            for kind, usual, natural in (
                ("friction", model.dof_frictionloss[dof], force),
                ("damping", model.dof_damping[dof], damping),
            ):
                yield FitParameter(kind, name, usual, usual + 0.1 * natural, 0, np.inf)
            if joint.wheel_diameter_m or joint.mpu6050 or joint.distance_sensor:
                continue  # no zero, slope or cable
            if mechanism.zero_matters[j]:
                prior_std = self.freedom.zero_std
                yield FitParameter("zero", name, 0, prior_std, -5 * prior_std, 5 * prior_std)
            elif name in settings.driven_joints:
                yield FitParameter("bias", name, 0, 0.03 * force, -force, force)
                if joint.travel:
                    yield FitParameter("stiffness", name, 0, 0.1 * force / joint.travel, 0, np.inf)
            if name in self.freedom.unscaled:
                yield _factor("gain", name, 0.7)

    def _of_motors(self) -> Iterator[FitParameter]:
        for name, motor in self._rig.settings.motors.items():
            if name in self.freedom.motors and not motor.imposes_motion:
                yield _factor("strength", name, 0.7)
                yield _factor("speed", name, 1.0)
                widest = min(MAX_DEAD_BAND, 0.9 * motor.max_duty)
                for kind, usual in zip(("backwards", "forwards"), motor.dead_bands, strict=True):
                    yield FitParameter(kind, name, min(usual, widest), 0.05, 0, widest)
        if self.freedom.motors:
            low_s, high_s = self.freedom.delay_s
            yield FitParameter("delay", "", 0, high_s / 5, low_s, high_s)

    def _body(self, name: str, values: dict[tuple[str, str], float]) -> BodyPhysics:
        model, body = self._model, self._bodies[name]
        mass, length, inertia = (values.get((kind, name), 1.0) for kind in BODY_PRIOR_STDS)
        parent = model.body_parentid[body]
        parents_length = values.get(("length", model.body(parent).name or f"#{parent}"), 1.0)
        if body in self._wheels:
            parents_length = values["track", ""]
        return BodyPhysics(
            float(model.body_mass[body] * mass),
            tuple((model.body_inertia[body] * mass * length**2 * inertia).tolist()),
            tuple((model.body_ipos[body] * length).tolist()),
            tuple((model.body_pos[body] * parents_length).tolist()),
        )

    def _joint(self, name: str, values: dict[tuple[str, str], float]) -> JointPhysics:
        kinds = ("armature", "damping", "friction", "bias", "stiffness")
        model, dof = self._model, self._model.joint(name).dofadr[0]
        own = model.dof_armature[dof], model.dof_damping[dof], model.dof_frictionloss[dof], 0, 0
        pairs = zip(kinds, map(float, own), strict=True)
        return JointPhysics(*(values.get((kind, name), usual) for kind, usual in pairs))


def _factor(kind: str, owner: str, prior_std: float) -> FitParameter:
    return FitParameter(kind, owner, 0, prior_std, -5 * prior_std, 5 * prior_std)


def _motor(motor: Actuator, name: str, values: dict[tuple[str, str], float]) -> Actuator:
    if motor.imposes_motion:
        return replace(motor, dead_band_duty=motor.dead_bands)
    scaled = motor.scaled(values["strength", name], values["speed", name])
    return replace(scaled, dead_band_duty=(values["backwards", name], values["forwards", name]))
