"""`poise init --model`: a rig folder drafted from someone's MJCF or URDF."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from runtime.rig.mjcf import MAX_MODEL_BYTES
from runtime.util import MIB, BadInput, one_line, read_bytes, read_text, write_atomically
from sim.physics.agreement import FULL_TURN_RAD, hanging_angles
from sim.physics.spec import read_spec

MAX_ASSET_BYTES = 256 * MIB
SLIDE, HINGE = int(mujoco.mjtJoint.mjJNT_SLIDE), int(mujoco.mjtJoint.mjJNT_HINGE)
# For up to two joints and a motor, as in the templates; then for more.
ENCODER_PINS = {"uno": [(2, 4), (3, 5)], "mega": [(2, 3), (18, 19), (20, 21), (50, 51)]}
MOTOR_PINS = {"uno": [(9, 7, 8)], "mega": [(11, 22, 23), (12, 24, 25), (6, 26, 27), (7, 28, 29)]}
MAX_JOINTS = len(ENCODER_PINS["mega"])
USUAL_TRAVEL_M, USUAL_TRAVEL_RAD = 0.8, 4.7
SLOWEST_SWING_RAD_S = 1.0
RANGES = """[randomise]               # [lowest, highest], drawn anew for every episode
mass_scale = [0.8, 1.25]
length_scale = [0.9, 1.1]
friction_scale = [0.5, 2.0]
motor_strength_scale = [0.8, 1.2]
dead_band_offset_duty = [-0.03, 0.04]
delay_s = [0.002, 0.025]
"""


class Draft(NamedTuple):
    files: list[Path]
    notes: list[str]  # what was taken for granted, or changed


class _Joint(NamedTuple):
    name: str
    unit: str
    travel: float
    hangs_at_rad: float | None
    stall: float  # of its motor; 0 if it has none


def draft(source: Path, folder: Path) -> Draft:
    """Writes rig.toml, and the model as MJCF with its zeros where Poise wants them."""
    try:
        spec = read_spec(source.resolve(), read_text(source, MAX_MODEL_BYTES))
        notes = list(_renamed(spec))
        driven = {
            each.target for each in spec.actuators if each.trntype == mujoco.mjtTrn.mjTRN_JOINT
        }
        for actuator in spec.actuators:
            spec.delete(actuator)
        joints = _joints(source, spec, driven, notes)
        if len(joints) == len(spec.joints):  # nothing is loose, and meshes are slow to collide
            spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT.value
        files = _assets(spec, source.resolve().parent)
        spec.assets = dict(files)
        xml = spec.to_xml()
    except (ValueError, mujoco.FatalError) as error:
        raise BadInput(f"MuJoCo refuses {source}: {one_line(error)}; mend it there.") from error
    name = "model.xml" if folder.resolve() / "model.xml" != source.resolve() else "model.poise.xml"
    files = {"rig.toml": "\n".join(_toml(name, joints)).encode(), name: xml.encode()} | files
    for path, data in files.items():
        if (folder / path).exists() and read_bytes(folder / path, MAX_ASSET_BYTES) != data:
            raise BadInput(f"{folder / path} exists already; move it, or choose another folder.")
    for path, data in files.items():
        write_atomically(folder / path, data)
    return Draft([folder / path for path in files], notes)


def _renamed(spec: mujoco.MjSpec) -> Iterator[str]:
    """rig.toml's names are plain words."""
    for number, joint in enumerate(spec.joints, 1):
        name = re.sub(r"^[^A-Za-z]+", "", re.sub(r"\W", "_", joint.name, flags=re.A))[:24]
        if (name == joint.name and name) or int(joint.type) not in (SLIDE, HINGE):
            continue
        name = name if name and spec.joint(name) is None else f"{name or 'joint'}_{number}"
        for actuator in spec.actuators:
            actuator.target = name if actuator.target == joint.name else actuator.target
        yield f"The joint {joint.name or number!r} is now named {name}."
        joint.name = name


def _joints(source: Path, spec: mujoco.MjSpec, driven: set[str], notes: list[str]) -> list[_Joint]:
    """Moves each one's zero: to upright for a pole, and to the middle of any other's range."""
    model = spec.compile()
    names = [model.joint(j).name for j in range(model.njnt) if model.jnt_type[j] in (SLIDE, HINGE)]
    if not 0 < len(names) <= MAX_JOINTS:
        raise BadInput(
            f"{source} has {len(names)} hinges and slides, and Poise drafts a rig of 1 to "
            f"{MAX_JOINTS}; fix those that have no sensor, or write rig.toml by hand."
        )
    hinges = [name for name in names if model.joint(name).type == HINGE]
    # A wheel or a level arm is never drawn quite in balance.
    hanging = {
        name: found
        for name, found in hanging_angles(model, hinges, {}).items()
        if found.torque_n_m > SLOWEST_SWING_RAD_S**2 * model.joint(name).M0[0]
    }
    if not (driven := driven & set(names)):
        driven = {next((name for name in names if name not in hanging), names[0])}
        notes.append(f"The model has no motor, so the draft puts one on {min(driven)}.")
    servos = [n for n in driven if 0 < np.ptp(model.joint(n).range) < FULL_TURN_RAD]
    hanging = hanging_angles(model, hanging.keys() - servos, {})
    joints = []
    for name in names:
        own, slides = model.joint(name), name not in hinges
        low, high = own.range if own.limited else (0.0, 0.0)
        hangs_at_rad, travel, shift = None, high - low, -(low + high) / 2
        if name in hanging:
            # A link that hangs from another pole is in line with it at 0.
            before = (model.dof_jntid[dof] for dof in _ancestors(model, own.dofadr[0]))
            hangs_at_rad = 0.0 if any(model.joint(j).name in hanging for j in before) else math.pi
            travel, shift = 0.0, math.remainder(hangs_at_rad - hanging[name].at_rad, math.tau)
        elif not slides and travel >= FULL_TURN_RAD:
            travel, shift = 0.0, 0.0
        if own.limited and name in hanging:
            notes.append(f"{name} has lost its range, so that it can hang and swing up.")
        element = spec.joint(name)
        element.limited, element.range = mujoco.mjtLimited.mjLIMITED_FALSE, [0, 0]
        element.actfrclimited, element.actfrcrange = mujoco.mjtLimited.mjLIMITED_FALSE, [0, 0]
        if abs(shift) > 0.02:
            moved = math.degrees(shift) if spec.compiler.degree and not slides else shift
            element.ref, element.springref = element.ref + moved, element.springref + moved
            where = "upright" if name in hanging else "the middle of its range"
            notes.append(f"The zero of {name} has moved to {where}.")
        if name in driven and hanging and name not in hanging and not travel:
            # The arm of a Furuta pendulum has stops, and a reaction wheel has none.
            travel = 0.0 if _ancestors(model, own.dofadr[0]) else USUAL_TRAVEL_RAD
        travel = (high - low or USUAL_TRAVEL_M) if slides else travel
        # Enough to accelerate it as the templates' motors do theirs.
        stall = model.dof_M0[own.dofadr[0]] * (35 if slides else 150) * (name in driven)
        joints.append(_Joint(name, "m" if slides else "rad", travel, hangs_at_rad, stall))
    return joints


def _ancestors(model: mujoco.MjModel, dof: int) -> list[int]:
    parent = model.dof_parentid[dof]
    return [] if parent < 0 else [parent, *_ancestors(model, parent)]


def _assets(spec: mujoco.MjSpec, folder: Path) -> dict[str, bytes]:
    """The contents of the files that it refers to, which it then names within `assets`."""
    files: dict[str, bytes] = {}
    for elements, within in (
        (spec.meshes, spec.meshdir),
        (spec.hfields, spec.meshdir),
        (spec.textures, spec.texturedir),
    ):
        for element in filter(lambda element: element.file, elements):
            path = folder / within / element.file
            data, name = read_bytes(path, MAX_ASSET_BYTES), f"assets/{path.name}"
            element.file = (
                name if files.get(name, data) == data else f"assets/{len(files)}_{path.name}"
            )
            files[element.file] = data
    spec.meshdir = spec.texturedir = ""
    return files


def _toml(model: str, joints: list[_Joint]) -> Iterator[str]:
    driven = [joint for joint in joints if joint.stall]
    has_pole = any(joint.hangs_at_rad is not None for joint in joints)
    board = "uno" if len(joints) <= 2 and len(driven) == 1 else "mega"
    yield "# A draft. The pins, the counts, the travel and the motor are guesses; put in your own."
    yield f'format = 1\nmodel = "{model}"\n\n[board]\ntype = "{board}"\nrate_hz = 50\n'
    for joint, (a, b) in zip(joints, ENCODER_PINS[board], strict=False):
        counts = "counts_per_m = 20000" if joint.unit == "m" else "counts_per_turn = 2048"
        yield f"[joints.{joint.name}]\nencoder = {{ a = {a}, b = {b}, {counts} }}"
        if joint.travel:
            yield f"travel_{joint.unit} = {joint.travel:.4g}"
            yield f'home = "{"stop" if joint.stall else "here"}"\n'
        elif joint.hangs_at_rad is None:
            yield f'home = "{"none" if has_pole and joint.stall else "here"}"\n'
        else:
            yield 'home = "gravity"\n' + "hangs_at_rad = 0\n" * (joint.hangs_at_rad == 0)
    for joint, (pwm, in1, in2) in zip(driven, MOTOR_PINS[board], strict=False):
        taken = len(driven) > 1 or any(other.name == "drive" for other in joints)
        yield f'[motors.{f"{joint.name}_" * taken}drive]\njoint = "{joint.name}"\nbridge = "tb6612"'
        yield f"pins = {{ pwm = {pwm}, in1 = {in1}, in2 = {in2} }}\nsupply_v = 12"
        if joint.unit == "m":
            yield f"stall_force_n = {joint.stall:.2g}\nfree_speed_m_s = 1.5\n"
        else:
            yield f"stall_torque_n_m = {joint.stall:.2g}\nfree_speed_rad_s = 30\n"
    yield from _task(joints)
    yield RANGES


def _task(joints: list[_Joint]) -> Iterator[str]:
    """To swing the poles up, or else to hold every joint at its zero."""
    poles = [joint for joint in joints if joint.hangs_at_rad is not None]
    judged = poles or joints
    within = {"m": "within_m = 0.02", "rad": "within_deg = 15"}
    successes = [f'{{ joint = "{j.name}", {within[j.unit]}, from_s = 5 }}' for j in judged]
    rewards = [("upright", joint, 1.0) for joint in poles] + [("balanced", j, 1.0) for j in judged]
    rewards += [("speed", joint, -3.0) for joint in poles]
    rewards += [
        (t, j, w) for j in joints if j.travel for t, w in (("offset", -0.3), ("edge", -2.0))
    ]
    yield f"[tasks.{'swingup' if poles else 'hold'}]\nsuccess = [{', '.join(successes)}]"
    yield 'rewards = [\n    { term = "failure", weight = -50 },'
    for term, joint, weight in rewards:
        yield f'    {{ term = "{term}", joint = "{joint.name}", weight = {weight} }},'
    yield '    { term = "duty", weight = -0.05 },'
    yield '    { term = "duty_change", weight = -0.1 },\n]\n'
