"""The directions of motors and hanging joints, found by moving in the board's creep mode."""

from calibration.measurements.breakaway import MAX_BREAKAWAY, breakaway_for, nudge, set_breakaway
from calibration.measurements.diagnosis import check_channels
from calibration.measurements.estimates import response_sign
from calibration.measurements.kinematics import expected_response
from calibration.procedure import by_hand
from calibration.procedure.calibrator import Calibrator, once
from calibration.procedure.steppers.wiring import find_direction
from firmware_protocol.protocol.wiring import CUSTOM
from runtime.faults import RigFault
from runtime.motion.jog import jog
from runtime.rig.board_setup import jog_speed
from runtime.robot.robot import Robot, Tick

SETTLING_S = 0.1
SHAKES, SHAKE_S = (2, 2, 4, 4), 0.3  # rounds of so many moves, until the pole has shown its sign
STRIDE_S = 0.06


@once
def motor_direction(calibrator: Calibrator, m: int) -> tuple[float, float]:
    """Makes a motor agree with its encoder. Gives the duties that start it, backwards first."""
    robot, j = calibrator.robot, calibrator.robot.driven[m]
    name, motor = list(robot.settings.motors.items())[m]
    if robot.joints[j].travel:
        by_hand.slide(calibrator, j)
    elif robot.joints[j].hangs:
        by_hand.let_hang(calibrator, j)
    calibrator.session.confirm()
    if m in robot.settings.steppers:
        find_direction(calibrator, m)
        return 0.0, 0.0
    stated = calibrator.rig.settings.motors[name].breakaway_duty
    set_breakaway(robot, name, stated or MAX_BREAKAWAY)
    (forwards, start_forwards), (backwards, start_backwards) = (nudge(robot, m, d) for d in (1, -1))

    pins = ", ".join(f"{role} = {pin.removeprefix('D')}" for role, pin in motor.driver.pins.items())
    if motor.KEY == CUSTOM:
        pins = "that devices.cpp names"
    elif motor.followers:
        pins += ", and that its motors do not push against each other"
    if not forwards and not backwards:
        problem = (
            f"{motor.joint} stayed still at a duty of {start_forwards:.2f}: no motor power, or a "
            f"jam. Check the supply, the e-stop's power contact, the bridge's enable and the "
            f"wires {pins}"
        )
        raise RigFault("no_motor_power", name, problem)
    if forwards != -backwards:
        problem = f"it drives one way only. Check for a jam, a weak supply, and the wires {pins}"
        raise RigFault("calibration", name, problem)
    starts = (start_backwards, start_forwards)[::forwards]
    is_reversed = motor.reversed != (forwards < 0)
    calibrator.learn_motor(m, reversed=is_reversed, breakaway_duty=breakaway_for(starts))
    return starts[0], starts[1]


@once
def hanging_direction(calibrator: Calibrator, j: int) -> None:
    """Shakes a joint that has no motor, and makes it swing the way that the model's does."""
    robot, name = calibrator.robot, calibrator.robot.names[j]
    was_reversed = robot.joints[j].sensor.reversed
    expected = [expected_response(calibrator.rig, d, name) for d in robot.settings.driven_joints]
    if not robot.joints[j].hangs or not any(expected):
        calibrator.learn_sensor(j, reversed=was_reversed)
        calibrator.warn(
            f"The model doesn't show how a motor swings {name}, so its direction is unchecked. "
            "Check it with `poise monitor`."
        )
        return
    m = next(m for m, sign in enumerate(expected) if sign)
    by_hand.let_hang(calibrator, j)
    motor_direction(calibrator, m)
    driven = calibrator.robot.driven[m]
    stride = max(1, round(STRIDE_S * robot.settings.board.rate_hz))
    with robot.tracing() as ticks:
        for times in SHAKES:
            shake(robot, driven, times)
            hanging = [tick.counts[j] for tick in ticks]
            check_channels(robot.settings, name, max(hanging) - min(hanging))
            links = [[t.counts[k] for t in ticks] for k in robot.settings.links if k != j]
            if sign := response_sign([t.counts[driven] for t in ticks], hanging, stride, links):
                calibrator.learn_sensor(j, reversed=was_reversed != (sign != expected[m]))
                return
    problem = "its swing does not follow the motor's moves. Let it hang, with nothing touching it"
    raise RigFault("calibration", name, problem)


def shake(robot: Robot, j: int, times: int) -> None:
    """To and fro about where it stands. The sudden stops are what a hanging joint answers."""
    joint, middle = robot.joints[j], robot.tick.counts[j]
    way = SHAKE_S * jog_speed(joint) * joint.counts_per_unit / 2
    for move in range(times):
        direction = (-1) ** move

        def arrived(tick: Tick, direction: int = direction) -> bool:
            return direction * (tick.counts[j] - middle) >= way

        jog(robot, j, direction, arrived)
        robot.wait(SETTLING_S)
