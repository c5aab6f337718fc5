"""A rig as the page needs it: its joints and motors with their limits, and its shapes."""

from typing import Any

from firmware_protocol.protocol.messages import ESTOP_BIT, switch_bit
from runtime.live.shapes import bodies_of
from runtime.rig import Rig, Settings
from runtime.robot.duty_budget import WINDING_S


def describe_rig(rig: Rig) -> dict[str, Any]:
    name = rig.name.encode(errors="replace").decode()
    return describe_board(rig.settings) | {"name": name, "bodies": bodies_of(rig)}


def describe_board(settings: Settings) -> dict[str, Any]:
    joints = [
        {
            "name": name,
            "unit": joint.unit,
            "travel": joint.travel,
            "reach": joint.guarded_reach or None,
            "max_speed": joint.max_speed,
            "counts_per_unit": joint.counts_per_unit,
            "rest": joint.rest,
            "switch_bits": [switch_bit(j, end) for end in (-1, 1) if joint.limit_switches],
        }
        for j, (name, joint) in enumerate(settings.joints.items())
    ]
    motors = [
        {"name": name, "max_duty": motor.max_duty, "max_rms_duty": motor.max_rms_duty}
        for name, motor in settings.motors.items()
    ]
    return {
        "joints": joints,
        "motors": motors,
        "on_wheels": bool(settings.imu),
        "rate_hz": settings.board.rate_hz,
        "timeout_ms": 1000 * settings.safety.command_timeout_s,
        "estop_bit": ESTOP_BIT if settings.safety.estop_pin is not None else 0,
        "heat_s": WINDING_S,
        "goals": {
            name: {"name": name, "unit": goal.unit, "joints": goal.joints}
            | ({"weights": goal.weights(settings.joints)} if goal.of_speed else {})
            for task in settings.tasks.values()
            for name, goal in task.goals.items()
        },
    }
