"""A model held against rig.toml, which describes the real rig and so has the last word.

What contradicts rig.toml is refused, unless it plainly has to go. What rig.toml cannot speak of is
kept, and named in a warning.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import mujoco
import numpy as np

from runtime.rig import Joint, Rig
from runtime.util import BadInput
from runtime.util.arrays import Flags, Floats
from sim.physics.spec import warn_once

GRAVITY_M_S2 = (9.6, 10.05)
HANGING_RAD = 0.15  # calibration may move hangs_at_rad by 0.1
LEAST_LEVER_M = 1e-4  # of a centre of mass about its joint
FULL_TURN_RAD = 6.27  # as in a range of 3.14 each way
SAME_TRAVEL_SHARE = 0.1
SWEPT_POSES, TOUCH_M = 24, 1e-4
_BITS = mujoco.mjtDisableBit


class Hanging(NamedTuple):
    at_rad: float
    torque_n_m: float  # of gravity, with the joint level


def reconcile(model: mujoco.MjModel, rig: Rig) -> None:
    """Raises BadInput, or else takes from the model what rig.toml overrules."""
    warnings = [*_options(model, rig)]
    for name, joint in rig.settings.joints.items():
        warnings += [*_range(model, rig, name, joint), *_forces(model, rig, name)]
    _check_poles(model, rig)
    warnings += [*_uprights(model, rig), *_couplings(model), *_contacts(model, rig)]
    for warning in warnings:
        warn_once(f"{rig.model_path}: {warning}.")


def hanging_angles(
    model: mujoco.MjModel, poles: Collection[str], rest: Mapping[str, float]
) -> dict[str, Hanging]:
    """Of those poles that gravity turns, from the root outwards. Other joints are at `rest`."""
    data, found = _posed(model, rest), {}
    ids = sorted(model.joint(name).id for name in poles)
    for j in ids:
        mujoco.mj_kinematics(model, data)
        places, moved = data.xipos.copy(), _carried(model, j)
        # Whatever hangs from a further pole weighs on that pole's axis, however it is drawn.
        for k in reversed([k for k in ids if k > j and moved[model.jnt_bodyid[k]]]):
            beyond, axis = _carried(model, k), data.xaxis[k]
            along = (places[beyond] - data.xanchor[k]) @ axis
            places[beyond] = data.xanchor[k] + along[:, None] * axis
        masses = (model.body_mass * (1 - model.body_gravcomp))[moved]
        moment, axis = masses @ (places[moved] - data.xanchor[j]), data.xaxis[j]
        down = _gravity(model) - axis * (_gravity(model) @ axis)
        sine, cosine = np.cross(moment, down) @ axis, moment @ down
        if (torque := math.hypot(sine, cosine)) > 9.81 * LEAST_LEVER_M * model.body_mass[
            moved
        ].sum():
            data.qpos[model.jnt_qposadr[j]] += math.atan2(sine, cosine)
            at_rad = math.remainder(data.qpos[model.jnt_qposadr[j]], math.tau)
            found[model.joint(j).name] = Hanging(at_rad, torque)
    return found


def _options(model: mujoco.MjModel, rig: Rig) -> Iterator[str]:
    if model.opt.disableflags & _BITS.mjDSBL_CONSTRAINT.value:  # these two may stay off
        model.opt.disableflags |= _BITS.mjDSBL_CONTACT.value | _BITS.mjDSBL_EQUALITY.value
    for bit, flag in (
        (_BITS.mjDSBL_ACTUATION, "actuation"),
        (_BITS.mjDSBL_LIMIT, "limit"),
        (_BITS.mjDSBL_CONSTRAINT, "constraint"),
    ):
        if model.opt.disableflags & bit.value:
            model.opt.disableflags &= ~bit.value
            yield f'<flag {flag}="disable"/> is ignored, as the motors and stops need it'
    model.opt.disableactuator = 0
    size = float(np.linalg.norm(_gravity(model)))
    if not GRAVITY_M_S2[0] <= size <= GRAVITY_M_S2[1]:
        yield f'its gravity is {size:.3g} m/s\N{SUPERSCRIPT TWO}; on Earth, use gravity="0 0 -9.81"'
    if compensated := [model.body(b).name or f"#{b}" for b in np.flatnonzero(model.body_gravcomp)]:
        yield f"gravcomp cancels the weight of {compensated[0]}; remove it, unless the rig does too"


def _range(model: mujoco.MjModel, rig: Rig, name: str, joint: Joint) -> Iterator[str]:
    j = model.joint(name).id
    (low, high), limited = model.jnt_range[j].tolist(), model.jnt_limited[j]
    own = f"joint {name!r} has a range of {low:.3g} to {high:.3g} {joint.unit}"
    if joint.travel:
        stop = joint.travel / 2
        if limited and max(abs(low + stop), abs(high - stop)) > SAME_TRAVEL_SHARE * joint.travel:
            yield f"{own}, which gives way to rig.toml's travel_{joint.unit}, centred on 0"
    elif limited and high - low >= FULL_TURN_RAD:  # as URDF's revolute joints must have one
        model.jnt_limited[j] = False
    elif limited and (joint.home == "none" or not low < min(joint.rest, 0) <= joint.rest < high):
        how = f"hangs at {_angle(joint.rest)}" if joint.hangs else "turns freely about 0"
        raise BadInput(
            f"{rig.model_path}: {own}, and rig.toml says that it {how}.\nRemove the range (in "
            'URDF, make the joint "continuous"), or if the rig has stops, give its travel_rad.'
        )
    elif limited:
        yield f"{own}, and rig.toml gives it no travel_rad; remove it, unless the rig has stops"


def _forces(model: mujoco.MjModel, rig: Rig, name: str) -> Iterator[str]:
    j = model.joint(name).id
    stalls = [
        motor.stall or math.inf for motor in rig.settings.motors.values() if motor.joint == name
    ]
    limit = float(np.abs(model.jnt_actfrcrange[j]).min())
    if model.jnt_actfrclimited[j] and limit < max(stalls, default=0):
        yield (
            f"joint {name!r} has a force limit (actuatorfrcrange, or URDF's effort) of {limit:g}, "
            "which is ignored, as rig.toml says how strong its motor is"
        )
    model.jnt_actfrclimited[j] = False
    if model.jnt_stiffness[j]:
        yield f"joint {name!r} has a stiffness; remove it, unless a spring or cable pulls it back"


def _check_poles(model: mujoco.MjModel, rig: Rig) -> None:
    joints = rig.settings.joints
    poles = [name for name, joint in joints.items() if joint.hangs]
    found = hanging_angles(model, poles, dict.fromkeys(joints, 0.0))
    for name in sorted(poles, key=lambda name: model.joint(name).id):
        at_rad, torque_n_m = found.get(name, Hanging(0.0, 0.0))
        stated_rad = joints[name].hangs_at_rad
        if model.joint(name).stiffness[0] > torque_n_m:
            continue  # its spring decides where it rests
        if name not in found:
            raise BadInput(
                f"{rig.model_path}: gravity does not turn joint {name!r}, and rig.toml says home = "
                '"gravity".\nCheck gravity, the joint\'s axis, and where the mass of its body is.'
            )
        if abs(math.remainder(at_rad - stated_rad, math.tau)) > HANGING_RAD:
            raise BadInput(
                f"{rig.model_path}: joint {name!r} hangs at {_angle(at_rad)}, and rig.toml says "
                f"{_angle(stated_rad)}.\nA pole that is to balance must be upright at 0: draw it "
                "so, or let `poise init --model` turn it. If it is meant to hang at "
                f"{_angle(at_rad)}, say so with hangs_at_rad."
            )


def _uprights(model: mujoco.MjModel, rig: Rig) -> Iterator[str]:
    joints, tasks = rig.settings.joints, rig.settings.tasks.values()
    raised = {reward.joint for task in tasks for reward in task.rewards if reward.term == "upright"}
    raised |= {name for task in tasks for name in task.held}
    turning = [
        n for n, joint in joints.items() if joint.hangs or (n in raised and not joint.slides)
    ]
    found = hanging_angles(model, turning, dict.fromkeys(joints, 0.0))
    first = next(iter(found), "")  # a further link's angle counts from the link before it
    if first in raised and abs(found[first].at_rad) < HANGING_RAD:
        yield f"joint {first!r} hangs at 0, which a task calls upright; to balance it, turn it"


def _couplings(model: mujoco.MjModel) -> Iterator[str]:
    forces = (model.tendon_limited, model.tendon_stiffness, model.tendon_frictionloss)
    for kind, named, acting in (
        ("equality", model.equality, model.eq_active0),
        ("tendon", model.tendon, np.any([*forces, model.tendon_damping], axis=0)),
    ):
        for index in np.flatnonzero(acting)[:5]:
            name = repr(named(index).name) if named(index).name else f"#{index}"
            yield f"the {kind} {name} holds or pulls its joints; remove it, unless the rig has it"


def _contacts(model: mujoco.MjModel, rig: Rig) -> Iterator[str]:
    """Between parts that only rig.toml's joints move. Others, like wheels, are meant to touch."""
    if model.opt.disableflags & _BITS.mjDSBL_CONTACT.value:
        return
    joints, loose = rig.settings.joints, np.zeros(model.nbody, bool)
    for j in range(model.njnt):
        if model.joint(j).name not in joints:
            loose |= _carried(model, j)
    rest = {name: joint.rest for name, joint in joints.items()}
    if (parts := _touching(model, rest, loose)) and not loose.any():
        model.opt.disableflags |= _BITS.mjDSBL_CONTACT.value
        yield f"{parts} overlap where the rig rests, so contacts are turned off"
        return
    for name, joint in joints.items():
        reach = joint.reach if joint.travel else math.pi
        for position in np.linspace(-reach, reach, SWEPT_POSES):
            if parts := _touching(model, rest | {name: position}, loose):
                yield (
                    f"{parts} collide with {name} at {position:.2f} {joint.unit}; unless they do "
                    'on the rig, add <flag contact="disable"/> to <option>'
                )
                break


def _touching(model: mujoco.MjModel, pose: Mapping[str, float], loose: Flags) -> str:
    data = _posed(model, pose)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    for geoms in data.contact.geom[data.contact.dist < -TOUCH_M]:
        if not loose[bodies := model.geom_bodyid[geoms]].any():
            names = [
                model.geom(g).name or model.body(b).name for g, b in zip(geoms, bodies, strict=True)
            ]
            return " and ".join(repr(name) if name else "a nameless body" for name in names)
    return ""


def _posed(model: mujoco.MjModel, pose: Mapping[str, float]) -> mujoco.MjData:
    data = mujoco.MjData(model)
    for name, position in pose.items():
        data.joint(name).qpos = position
    return data


def _carried(model: mujoco.MjModel, joint: int) -> Flags:
    """A flag for each body that the joint moves."""
    moved = np.arange(model.nbody) == model.jnt_bodyid[joint]
    for body in range(model.jnt_bodyid[joint] + 1, model.nbody):
        moved[body] = moved[model.body_parentid[body]]
    return moved


def _gravity(model: mujoco.MjModel) -> Floats:
    return model.opt.gravity * (not model.opt.disableflags & _BITS.mjDSBL_GRAVITY.value)


def _angle(rad: float) -> str:
    return "pi" if abs(abs(rad) - math.pi) < 0.005 else f"{round(rad, 2) + 0:g}"
