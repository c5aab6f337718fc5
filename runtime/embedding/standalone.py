"""A rig's calibration, limits and task in the terms of a board that has no host."""

import math

from firmware_protocol.onboard import standalone
from firmware_protocol.onboard.motion import AGREEMENT_RAD, JOG_RAMP_DUTY_PER_S, STOPPING_SHARE
from firmware_protocol.onboard.program import ANGLE_PER_RAD
from firmware_protocol.onboard.standalone import Home, Mechanics, SourceLimit, StandaloneConfig
from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.targets.registry import target_of
from runtime.embedding.program import source_of
from runtime.rig import Settings, Task
from runtime.rig.board_setup import (
    guard_configs,
    jog_speed,
    joint_configs,
    motor_configs,
    sensor_configs,
    stepper_configs,
    stop_time_s,
    wiring_of,
)
from runtime.rig.estimate_setup import imu_config, range_configs, servo_configs
from runtime.rig.schema.terms import End
from runtime.util import BadInput


def is_stood_up(settings: Settings, task: Task) -> bool:
    """Whether a person starts it by standing it on its wheels, so that it needs no button."""
    return any(settings.joints[name].is_pitch for name in task.held)


def standalone_config(
    settings: Settings, own: Task, trained: Task, autostart: bool
) -> StandaloneConfig:
    """`own` is the rig's task, and `trained` the policy's. Raises BadInput if it needs a host."""
    remedy = "leave out safety.start_pin and --autostart, and use `poise run --on-board`"
    if own.grasp or any(end.function for end in own.ends):
        need = "grasp and ask for its object" if own.grasp else "call its Python function"
        raise BadInput(f"The task needs a host, to {need}; {remedy}.")
    if (
        autostart
        and not is_stood_up(settings, own)
        and not target_of(wiring := wiring_of(settings)).keeps_faults
    ):
        raise BadInput(
            f"The {wiring.title} cannot keep a fault through a power cut, and would start again "
            "after one; leave out --autostart, and give it a safety.start_pin."
        )
    for name, joint in settings.joints.items():
        if autostart and joint.home == "here" and not joint.steps:  # those often have no other
            raise BadInput(
                f"Nobody would centre {name} before an autostart; "
                "give it another home, or use a start button."
            )
    return StandaloneConfig(
        joints=tuple(joint_configs(settings)),
        motors=tuple(motor_configs(settings)),
        guards=tuple(guard_configs(settings)),
        sensors=tuple(sensor_configs(settings)),
        steppers=tuple(stepper_configs(settings)),
        imu=imu_config(settings),
        ranges=tuple(range_configs(settings)),
        servos=tuple(servo_configs(settings)),
        mechanics=tuple(_mechanics(settings, name) for name in settings.joints),
        ends=tuple(_limit(end, trained, settings) for end in own.ends),
        upright=tuple(_starting_angle(own, name) for name in settings.joints) if own.held else (),
        max_resets=settings.safety.max_resets,
        autostart=autostart,
    )


def _starting_angle(task: Task, name: str) -> int:
    """No episode starts while an ending holds."""
    limits_deg = [end.beyond_deg for end in task.ends if end.joint == name and end.beyond_deg]
    if task.start_upright and name in task.held:
        limits_deg.append(task.start_upright.within_deg)
    return round(math.radians(min([*limits_deg, 180])) * ANGLE_PER_RAD)


def _mechanics(settings: Settings, name: str) -> Mechanics:
    joint = settings.joints[name]
    motor = next((motor for motor in settings.motors.values() if motor.joint == name), None)
    counts = joint.counts_per_unit
    counts_per_s, hangs = jog_speed(joint) * counts, joint.hangs
    return Mechanics(
        home=Home.__members__.get(joint.home.upper(), Home.HERE),
        motor=settings.driven_joints.index(name) if motor else standalone.NO_MOTOR,
        travel=round(joint.travel * counts),
        jog_gain=max(1, round(256 * FULL_DUTY * JOG_RAMP_DUTY_PER_S / counts_per_s)),
        stopping=round(STOPPING_SHARE * stop_time_s(settings, name) * counts_per_s),
        hangs_at=round(joint.hangs_at_rad * counts) * hangs,
        turn=round(joint.sensor.scale) * hangs,
        agreement=max(1, round(AGREEMENT_RAD * counts)),
        flicker=joint.sensor.FLICKER_COUNTS,
    )


def _limit(end: End, task: Task, settings: Settings) -> SourceLimit:
    if end.joint is None:
        kind = "goal_error"
    elif end.limit.of_speed:
        kind = "speed"
    else:
        kind = "position" if settings.joints[end.joint].travel else "angle"
    source, scale = source_of(kind, end.joint or end.goal or "", task, settings)
    ticks = 1 + math.ceil(end.for_s * settings.board.rate_hz - 1e-9)
    return SourceLimit(source, min(math.floor(end.limit.value * scale), 2**31 - 1), ticks)
