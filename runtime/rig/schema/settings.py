"""A whole rig, and the checks that span its tables."""

from pathlib import Path
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType, field
from msgspec.structs import force_setattr, replace

from runtime.config import Config
from runtime.config.values import Name, NonNegative
from runtime.devices import AnyActuator
from runtime.devices.actuator import Actuator
from runtime.devices.imu import Mpu6050
from runtime.devices.reckoning import DutyCount
from runtime.devices.servo import Servo
from runtime.devices.stepper import WHEEL_M_S, WHEEL_M_S2, Stepper
from runtime.rig.schema.hardware import BoardConfig, Joint, Safety
from runtime.rig.schema.randomise import Randomise
from runtime.rig.schema.task import Task, task_problems
from runtime.util import BadInput, suggestion

RIG_FORMAT = 1


class Settings(Config, frozen=True):
    """The contents of rig.toml."""

    format: int
    joints: dict[Name, Joint]
    motors: dict[Name, AnyActuator]
    model: str = "model.xml"
    default_task: Name | None = None
    board: BoardConfig = BoardConfig()
    safety: Safety = Safety()
    tasks: dict[Name, Task] = field(default_factory=dict)
    randomise: Randomise = Randomise()

    def __post_init__(self) -> None:
        if not self.joints or not self.motors:
            raise ValueError("a rig needs at least one joint and one motor")
        if shared := self.joints.keys() & self.motors.keys():
            raise ValueError(f"{shared.pop()!r} names a joint and a motor; rename one")
        force_setattr(
            self,
            "motors",
            {n: _for_wheel(m, self.joints.get(m.joint)) for n, m in self.motors.items()},
        )
        drives = {motor.joint: motor for motor in self.motors.values()}
        joints = {name: _completed(name, j, drives.get(name)) for name, j in self.joints.items()}
        force_setattr(self, "joints", joints)
        for name, motor in self.motors.items():
            self._check_motor(f"motors.{name}", motor)
        for name, joint in self.joints.items():
            if joint.swept and name not in self.driven_joints:
                raise ValueError(f'joints.{name}: no motor can take it home; use home = "here"')
        self._check_carriers()
        for name, task in self.tasks.items():
            for problem in task_problems(task, self.joints, self.motors):
                raise ValueError(f"tasks.{name}: {problem}")
        if self.default_task and self.default_task not in self.tasks:
            hint = suggestion(self.default_task, self.tasks)
            raise ValueError(f"default_task: there is no task {self.default_task!r}; {hint}")
        if self.randomise.delay_s[1] + 1 / self.board.rate_hz >= self.safety.command_timeout_s:
            raise ValueError(
                "one tick and the longest randomise.delay_s would outlast "
                "safety.command_timeout_s; raise rate_hz, or shorten the delay"
            )

    @property
    def driven_joints(self) -> list[str]:
        return [motor.joint for motor in self.motors.values()]

    @property
    def driven_indices(self) -> list[int]:
        """For each motor, the index of its joint."""
        return [list(self.joints).index(name) for name in self.driven_joints]

    @property
    def steppers(self) -> dict[int, Stepper]:
        """By their index among the motors."""
        return {m: each for m, each in enumerate(self.motors.values()) if isinstance(each, Stepper)}

    @property
    def servos(self) -> dict[int, Servo]:
        return {m: each for m, each in enumerate(self.motors.values()) if isinstance(each, Servo)}

    @property
    def pitch(self) -> int | None:
        """The index of that joint, on a rig that stands on its wheels."""
        return next((j for j, joint in enumerate(self.joints.values()) if joint.is_pitch), None)

    @property
    def heading(self) -> int:
        """The index of the IMU's other joint. Only a rig on wheels has one."""
        joints = enumerate(self.joints.values())
        return next(j for j, joint in joints if joint.mpu6050 and not joint.is_pitch)

    @property
    def imu(self) -> Mpu6050 | None:
        return next((j.mpu6050 for j in self.joints.values() if j.mpu6050 and j.is_pitch), None)

    @property
    def balls(self) -> list[int]:
        """The indices of the joints that have a distance sensor."""
        return [j for j, joint in enumerate(self.joints.values()) if joint.distance_sensor]

    @property
    def links(self) -> list[int]:
        """The joints that hang with no motor, if there are several: each then upsets the others."""
        joints = enumerate(self.joints.values())
        free = [j for j, joint in joints if joint.hangs and j not in self.driven_indices]
        return free if len(free) > 1 else []

    def _check_carriers(self) -> None:
        """These sensors can be calibrated only on such rigs."""
        driven = [self.joints[name] for name in self.driven_joints]
        on_wheels = len(driven) == 2 and all(joint.wheel_diameter_m for joint in driven)
        if any(joint.wheel_diameter_m for joint in self.joints.values()) or self.imu:
            if (
                not on_wheels
                or sum(bool(j.mpu6050) for j in self.joints.values()) != 2
                or not self.imu
            ):
                raise ValueError(
                    "a rig on wheels needs two motors, the left one first, on joints that have a "
                    "wheel_diameter_m; and two joints with an mpu6050, for its pitch and heading"
                )
            if (
                len({bool(joint.duty) for joint in driven})
                + len(set(map(type, self.motors.values())))
                > 2
            ):
                raise ValueError("give both wheels the same kind of motor, and encoders or none")
        if self.balls and (len(self.balls), len(self.servos), len(self.motors)) != (1, 1, 1):
            raise ValueError("a distance sensor is for one ball, on a beam that one servo tilts")

    def _joint(self, path: str, name: str) -> Joint:
        if name not in self.joints:
            raise ValueError(f"{path}: there is no joint {name!r}; {suggestion(name, self.joints)}")
        return self.joints[name]

    def _check_motor(self, path: str, motor: Actuator) -> None:
        if self._joint(path, motor.joint).slides:
            if motor.stall_torque_n_m or motor.free_speed_rad_s:
                raise ValueError(f"{path}: its joint slides; use stall_force_n and free_speed_m_s")
        elif motor.stall_force_n or motor.free_speed_m_s:
            raise ValueError(f"{path}: its joint turns; use stall_torque_n_m and free_speed_rad_s")
        if isinstance(motor, Stepper) and motor.unit != (unit := self.joints[motor.joint].unit):
            right = "slides; use steps_per_m" if unit == "m" else "turns; use steps_per_turn"
            raise ValueError(f"{path}: its joint {right}")
        if self.driven_joints.count(motor.joint) > 1:
            raise ValueError(
                f"{path}: another motor drives {motor.joint!r}. Make them one motor, with a list "
                "of their bridges' pins: pins = [{ pwm = 9, dir = 7 }, { pwm = 10, dir = 8 }]"
            )
        joint = self.joints[motor.joint]
        if not motor.has_back_emf and joint.travel and not joint.reverse_brake:
            raise ValueError(
                f"{path}: with no torque it coasts, so the board must drive it to rest; give "
                f"joints.{motor.joint} a reverse_brake_{joint.unit}_s of about half its top speed"
            )


def _for_wheel(motor: Actuator, joint: Joint | None) -> Actuator:
    """No calibration can try a wheel's stepper under its load."""
    if not (
        isinstance(motor, Stepper) and motor.unit == "rad" and joint and joint.wheel_diameter_m
    ):
        return motor
    per_m = 2 / joint.wheel_diameter_m
    return replace(
        motor,
        max_speed_rad_s=motor.max_speed_rad_s or round(WHEEL_M_S * per_m, 1),
        max_acceleration_rad_s2=motor.max_acceleration_rad_s2 or round(WHEEL_M_S2 * per_m, 1),
    )


def _completed(name: str, joint: Joint, motor: Actuator | None) -> Joint:
    """A joint as its motor makes it, which may stand in for its sensor."""
    measured = bool(joint.sensors) and not (joint.steps or joint.duty)
    try:
        if isinstance(motor, Stepper):
            return _stepped(joint, motor, measured)
        if isinstance(motor, Servo):
            if measured or joint.home != "absolute" or not joint.travel_rad:
                raise ValueError(
                    'a servo\'s joint has a travel_rad, home = "absolute" and no sensor'
                )
            return replace(joint, duty=motor.duty_count())
        if measured:
            return joint
        if motor and joint.wheel_diameter_m:
            if not motor.free_speed_rad_s:
                raise ValueError("with no encoder, its motor needs a free_speed_rad_s; add it")
            return replace(joint, duty=DutyCount.at(motor.free_speed_rad_s))
        remedy = "add one, or a custom sensor, unless a stepper drives it"
        raise ValueError(f"missing encoder, as5600 or potentiometer; {remedy}")
    except ValueError as error:
        raise ValueError(f"joints.{name}: {error}") from error


def _stepped(joint: Joint, stepper: Stepper, measured: bool) -> Joint:
    if joint.hangs:
        raise ValueError('a stepper keeps it from hanging; use home = "here"')
    if not measured and (joint.travel_rad if stepper.unit == "m" else joint.travel_m):
        raise ValueError(f"its travel's unit disagrees with {stepper.scale_key}")
    # A stepper brakes by itself, and cannot feel a stop unless a sensor shows that it has stalled.
    changes: dict[str, object] = {"reverse_brake_m_s": None, "reverse_brake_rad_s": None}
    if not measured:
        changes["steps"] = stepper.step_count()
        changes["home"] = "here" if joint.home == "stop" else joint.home
    return replace(joint, **changes)


Signed = Annotated[float, Meta(ge=-1e9, le=1e9)]


class BodyPhysics(Config, frozen=True):
    mass_kg: NonNegative
    inertia_kg_m2: tuple[NonNegative, NonNegative, NonNegative]  # about its principal axes
    centre_of_mass_m: tuple[Signed, Signed, Signed]  # in its own frame
    position_m: tuple[Signed, Signed, Signed]  # in its parent's frame


class JointPhysics(Config, frozen=True):
    """In SI units, which depend on whether the joint slides or turns. The names are MJCF's."""

    armature: NonNegative
    damping: NonNegative
    frictionloss: NonNegative
    # On a driven joint only: a rail that is not level, and a cable that pulls it back.
    bias: Signed = 0.0
    stiffness: NonNegative = 0.0


class Physics(Config, frozen=True):
    """Estimates that take the place of the model's own values."""

    bodies: dict[str, BodyPhysics]  # one without a name goes by its number, as in "#2"
    joints: dict[Name, JointPhysics]


class Rig(Config, frozen=True):
    """A rig folder, merged. It is stored in every checkpoint and policy file."""

    name: str
    settings: Settings
    model_xml: str
    calibrated: bool = False
    folder: str | None = None  # where the model's includes and meshes are; never stored
    physics: Physics | None = None  # from identified.json
    # Whether any of that was measured on a virtual rig. UNSET keeps the digests of other rigs.
    virtual: bool | UnsetType = UNSET

    @property
    def identified(self) -> bool:
        return self.physics is not None

    @property
    def model_path(self) -> Path:
        return Path(self.folder or self.name) / self.settings.model

    def task(self, wanted: str | None) -> Task:
        return self.settings.tasks[self.task_name(wanted)]

    def task_name(self, wanted: str | None) -> str:
        tasks = self.settings.tasks
        name = wanted or self.settings.default_task or next(iter(tasks), None)
        if name is None:
            raise BadInput(f"The rig {self.name} has no tasks; add a [tasks.NAME] to its rig.toml.")
        if name not in tasks:
            raise BadInput(f"The rig {self.name} has no task {name!r}; {suggestion(name, tasks)}")
        return name


def with_ranges(rig: Rig, **ranges: object) -> Rig:
    """With these keys of [randomise] changed."""
    randomise = replace(rig.settings.randomise, **ranges)
    return replace(rig, settings=replace(rig.settings, randomise=randomise))
