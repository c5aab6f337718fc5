"""The options of a virtual rig, as written after `virtual:`, such as `seed=3,shove@6`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from runtime.rig import Joint, Settings
from runtime.util import BadInput, suggestion
from sim.virtual.readings import FAULTS as SENSOR_FAULTS

PLAIN_FAULTS = ("silence", "backlog", "unplug", "reboot", "estop", "take", "lift")
SHARE_FAULTS = ("corrupt", "lose")  # of bytes, and of frames
JOINT_FAULTS = ("freeze", "miscount", "jam", "shove")
MAX_OPTIONS = 100

_OPTION = re.compile(r"(?P<name>\w+)(?:=(?P<value>[^@]+))?(?:@(?P<at_s>\d{1,9}(?:\.\d*)?))?")


@dataclass(frozen=True)
class Injection:
    name: str
    at_s: float | None = None  # after the policy is first armed; None for from the start
    joint: int = 0
    share: float = 1.0


@dataclass(frozen=True)
class VirtualOptions:
    seed: int = 0
    paced: bool = False
    faults: tuple[Injection, ...] = ()
    rig: str | None = None  # the folder of the rig to simulate, if it is not the host's
    view: bool = False


def parse_options(text: str, settings: Settings) -> VirtualOptions:
    seed, paced, faults, rig, view = 0, False, [], None, False
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if len(parts) > MAX_OPTIONS:
        raise BadInput(f"A virtual rig takes at most {MAX_OPTIONS} options.")
    for part in parts:
        if not (match := _OPTION.fullmatch(part)):
            raise BadInput(f"Cannot read the option {part!r}; write NAME[=VALUE][@SECONDS].")
        name, value = match["name"].lower(), match["value"]
        if name == "seed":
            if not re.fullmatch(r"[0-9]{1,10}", value or ""):
                raise BadInput(f"Cannot read {part!r}; give a whole number, as in seed=3.")
            seed = int(value)
        elif name == "rig":
            rig = part.partition("=")[2]
        elif name == "paced":
            paced = True
        elif name == "view":
            paced = view = True
        else:
            at_s = float(match["at_s"]) if match["at_s"] else None
            faults.append(_injection(name, value, at_s, settings))
    return VirtualOptions(seed, paced, tuple(faults), rig, view)


def _faults_of(joint: Joint) -> Iterable[str]:
    if joint.sensor.driver.reading:
        return SENSOR_FAULTS
    return (
        ["no_sensor", "stuck_bus"] if joint.mpu6050 else ["no_sensor"] * bool(joint.distance_sensor)
    )


def _injection(name: str, value: str | None, at_s: float | None, settings: Settings) -> Injection:
    if name in PLAIN_FAULTS:
        if value:
            raise BadInput(f"{name} takes no value; for a time, write {name}@SECONDS.")
        if name == "lift" and not settings.imu:
            raise BadInput("lift is a fault of a rig on wheels, and this is none.")
        return Injection(name, at_s)
    if name in SHARE_FAULTS:
        if not re.fullmatch(r"0?\.[0-9]+|[01](\.0*)?", value or "1"):
            raise BadInput(f"{name} takes a share from 0 to 1, as in {name}=0.01.")
        return Injection(name, at_s, share=float(value or 1))
    if name in (*JOINT_FAULTS, *SENSOR_FAULTS):
        absolute = [key for key, joint in settings.joints.items() if joint.sensor.driver.reading]
        apt = [key for key, joint in settings.joints.items() if name in _faults_of(joint)]
        usual = apt or settings.driven_joints
        joint = value or usual[0]
        if joint not in settings.joints:
            raise BadInput(f"There is no joint {joint!r}; {suggestion(joint, settings.joints)}")
        if name in SENSOR_FAULTS and joint not in apt:
            raise BadInput(
                f"{name} is a fault of an AS5600, or of a like sensor; {joint} has none."
            )
        if name == "miscount" and joint in absolute:
            name = "sensor_jump"
        if name in ("freeze", "miscount") and (
            settings.joints[joint].steps or settings.joints[joint].duty
        ):
            raise BadInput(f"{joint} has no sensor to {name}; to lose steps, use jam or shove.")
        return Injection(name, at_s, joint=list(settings.joints).index(joint))
    known = ["seed", "rig", "paced", "view", *PLAIN_FAULTS, *SHARE_FAULTS, *JOINT_FAULTS]
    known += SENSOR_FAULTS
    raise BadInput(f"A virtual rig has no option {name!r}; {suggestion(name, known)}")
