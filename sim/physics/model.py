"""A rig's MuJoCo model: the user's own, with the motors and end stops of rig.toml added."""

import math
from pathlib import Path

import mujoco

from runtime.rig import Joint, Rig, Settings
from runtime.rig.mjcf import is_urdf
from runtime.util import BadInput, one_line, spelled, suggestion
from sim.physics.agreement import reconcile
from sim.physics.rolling import add_floor, rolling_of
from sim.physics.spec import read_spec, warn_once
from sim.physics.steppers import IMPOSING_INERTIA

OVERTRAVEL = 0.02  # from a limit switch to its stop, as a share of the travel
MAX_STEPS_PER_MS = 20
SERVO_INERTIA_KG_M2 = 1e8  # beside which no load tips its joint


def stop_position(joint: Joint) -> float:
    return joint.travel * (0.5 + (OVERTRAVEL if joint.limit_switches else 0.0))


def objects_of(rig: Rig) -> set[str]:
    """The bodies that a task picks up."""
    return {task.grasp.object for task in rig.settings.tasks.values() if task.grasp}


def build_model(rig: Rig, with_objects: bool = True) -> mujoco.MjModel:
    return build_spec_and_model(rig, with_objects)[1]


def build_spec_and_model(
    rig: Rig, with_objects: bool = True
) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    """Each motor gets two actuators: its thrust, and its back-EMF, whose control is a damping.

    The stops and the estimates are in the model alone.
    """
    path = rig.model_path
    try:
        spec = _spec_of(rig)
        for actuator in spec.actuators:
            if actuator.target not in rig.settings.driven_joints:
                warn_once(
                    f"{path}: its actuator on {actuator.target!r} is left out, as rig.toml has no "
                    "motor there; add one under [motors] if the rig has it."
                )
            spec.delete(actuator)
        for name in _named_bodies(rig):
            if name == "world" or spec.body(name) is None:
                hint = suggestion(name, filter(None, (body.name for body in spec.bodies[1:])))
                raise BadInput(f"{path} has no body {name!r}, which rig.toml names; {hint}")
        for name in () if with_objects else objects_of(rig):
            spec.delete(spec.body(name))
        for name, joint in rig.settings.joints.items():
            _check_joint(spec, name, joint, path)
        for m, motor in enumerate(rig.settings.motors.values()):
            unit = rig.settings.joints[motor.joint].unit
            gain, damping = IMPOSING_INERTIA[unit] if motor.imposes_motion else 1, 1.0
            if m in rig.settings.servos:  # unlike a stepper, it never lets go
                spec.joint(motor.joint).armature = damping = gain = SERVO_INERTIA_KG_M2
            common = {"target": motor.joint, "trntype": mujoco.mjtTrn.mjTRN_JOINT}
            _plain(spec.add_actuator(**common), mujoco.mjtGain.mjGAIN_FIXED, [gain, 0, 0])
            _plain(spec.add_actuator(**common), mujoco.mjtGain.mjGAIN_AFFINE, [0, 0, -damping])
        if rig.settings.imu:
            add_floor(spec, rig)
        model = spec.compile()
    except (ValueError, mujoco.FatalError) as error:
        how = spelled("with --rig", "as `rig`")
        remedy = "mend it there" if rig.folder else f"name the rig's folder {how}"
        raise BadInput(f"MuJoCo refuses {path}: {one_line(error)}; {remedy}.") from error
    if not model.opt.timestep >= 0.001 / MAX_STEPS_PER_MS:
        raise BadInput(f"{path}: timestep is below {0.001 / MAX_STEPS_PER_MS}; raise it.")
    if model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER:
        # MuJoCo's default would integrate the back-EMF explicitly, which a geared motor upsets.
        model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # Its bounding boxes would not follow a drawn size, and a rig has too few geoms to need them.
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE.value
    rolling_of(model, rig)  # which refuses a model of another shape
    reconcile(model, rig)
    for name, joint in rig.settings.joints.items():
        if joint.travel and not joint.duty:  # a servo's pulses keep it from its ends
            j, stop = model.joint(name).id, stop_position(joint)
            model.jnt_range[j], model.jnt_limited[j] = (-stop, stop), True
    set_physics(model, rig)
    return spec, model


def mjcf_of(rig: Rig) -> str:
    """Of a rig whose model can be built."""
    return _spec_of(rig).to_xml() if is_urdf(rig.model_path, rig.model_xml) else rig.model_xml


def body_names(model: mujoco.MjModel) -> list[str]:
    return [model.body(body).name or f"#{body}" for body in range(model.nbody)]


def moving_bodies(model: mujoco.MjModel) -> dict[str, int]:
    return {name: body for body, name in enumerate(body_names(model)) if model.body_weldid[body]}


def rotates(model: mujoco.MjModel, body: int) -> bool:
    """Of a body that merely slides, only the mass has any effect."""
    turns = (model.jnt_type[model.jnt_bodyid == body] != mujoco.mjtJoint.mjJNT_SLIDE).any()
    return bool(turns) or (body > 0 and rotates(model, model.body_parentid[body]))


def set_physics(model: mujoco.MjModel, rig: Rig, scratch: mujoco.MjData | None = None) -> None:
    """Puts an identified rig's estimates in the place of its model's own values."""
    if rig.physics is None:
        return
    names = body_names(model)
    for name, body in rig.physics.bodies.items():
        if name not in names[1:]:
            raise BadInput(
                f"{rig.model_path} has no body {name!r}, which identified.json names; "
                "run `poise identify` again."
            )
        b = names.index(name)
        model.body_mass[b], model.body_inertia[b] = body.mass_kg, body.inertia_kg_m2
        model.body_ipos[b], model.body_pos[b] = body.centre_of_mass_m, body.position_m
    for name, joint in rig.physics.joints.items():
        dof = model.joint(name).dofadr[0]
        model.dof_armature[dof], model.dof_damping[dof] = joint.armature, joint.damping
        model.dof_frictionloss[dof] = joint.frictionloss
        if name in rig.settings.driven_joints:
            thrust = 2 * rig.settings.driven_joints.index(name)
            model.actuator_biastype[thrust] = mujoco.mjtBias.mjBIAS_AFFINE
            model.actuator_biasprm[thrust, :3] = joint.bias, -joint.stiffness, 0
    mujoco.mj_setConst(model, scratch or mujoco.MjData(model))


def set_timestep(
    model: mujoco.MjModel, settings: Settings, longest_step_ms: int | None = None
) -> tuple[int, int]:
    """Takes the longest step, within the model's own, of which a tick holds a whole number.

    Returns the milliseconds for which a control is held, and the physics steps in them.
    """
    period_ms, wanted_ms = settings.board.period_ms, round(1000 * model.opt.timestep, 6)
    limit_ms = max(1, min(wanted_ms, longest_step_ms or period_ms))
    step_ms = max(ms for ms in range(1, int(limit_ms) + 1) if period_ms % ms == 0)
    substeps = math.ceil(step_ms / wanted_ms)
    model.opt.timestep = step_ms / 1000 / substeps
    return step_ms, substeps


def _spec_of(rig: Rig) -> mujoco.MjSpec:
    return read_spec(rig.model_path, rig.model_xml, rig.folder is not None, _named_bodies(rig))


def _named_bodies(rig: Rig) -> list[str]:
    randomise = rig.settings.randomise
    return [*objects_of(rig), *randomise.payload_kg, *randomise.size_scale]


def _check_joint(spec: mujoco.MjSpec, name: str, joint: Joint, path: Path) -> None:
    element = spec.joint(name)
    if element is None:
        hint = suggestion(name, (known.name for known in spec.joints))
        raise BadInput(f"{path} has no joint {name!r}, which rig.toml names; {hint}")
    kind = "slide" if joint.slides else "hinge"
    if element.type != getattr(mujoco.mjtJoint, f"mjJNT_{kind.upper()}"):
        raise BadInput(f"{path}: by its unit in rig.toml, {name} must be of type {kind}.")


def _plain(actuator: mujoco.MjsActuator, gain_type: int, gain: list[float]) -> None:
    """Overrides whatever the model's <default> says of actuators."""
    actuator.gaintype, actuator.gainprm[:3], actuator.gear[0] = gain_type, gain, 1
    actuator.biastype, actuator.dyntype = mujoco.mjtBias.mjBIAS_NONE, mujoco.mjtDyn.mjDYN_NONE
    actuator.ctrllimited = actuator.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
