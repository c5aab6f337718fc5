"""The directions of motors and hanging joints, found by moving in the board's creep mode."""

from msgspec.structs import replace

from calibration import by_hand
from calibration.bench import Bench, once
from calibration.diagnosis import check_channels
from calibration.estimates import response_sign
from calibration.kinematics import expected_response
from firmware_protocol.integers import FULL_DUTY
from firmware_protocol.messages import Fault, Mode
from runtime.control.creep import creep
from runtime.control.machine import Machine, Tick
from runtime.faults import RigFault
from runtime.rig.board_setup import creep_speed

RAMP_PER_S = 0.3
MAX_BREAKAWAY = 0.58  # creeping can just pass it, so the stall guard still ends a move
BREAKAWAY_MARGIN = 0.15
NUDGE = {"m": 0.01, "rad": 0.1}  # further than a swinging pole drags a joint
STIRRED_SHARE, RESTING_SHARE = 0.05, 0.2  # of the nudge
REST_S, REST_TIMEOUT_S = 0.6, 60.0
SETTLING_S = 0.1
SHAKES, SHAKE_S = 4, 0.3
STRIDE_S = 0.06


@once
def motor_direction(bench: Bench, m: int) -> tuple[float, float]:
    """Makes a motor agree with its encoder. Gives the duties that start it, backwards first."""
    machine, j = bench.machine, bench.joint_of(m)
    name, motor = list(machine.settings.motors.items())[m]
    if machine.joints[j].travel:
        by_hand.slide(bench, j)
    elif machine.joints[j].home == "gravity":
        by_hand.let_hang(bench, j)
    bench.session.confirm()
    stated = bench.rig.settings.motors[name].breakaway_duty
    searching = replace(motor, breakaway_duty=stated or MAX_BREAKAWAY)
    machine.configure(replace(machine.settings, motors=machine.settings.motors | {name: searching}))
    (forwards, start_forwards), (backwards, start_backwards) = (
        _nudge(bench, m, d) for d in (1, -1)
    )

    pins = ", ".join(f"{role} = {pin}" for role, pin in motor.pins.items())
    if not forwards and not backwards:
        problem = (
            f"{motor.joint} stayed still at a duty of {start_forwards:.2f}: no motor power, or a "
            f"jam. Check the supply, the e-stop's power contact, the bridge's enable and {pins}"
        )
        raise RigFault("no_motor_power", name, problem)
    if forwards != -backwards:
        problem = f"it drives one way only. Check for a jam, a weak supply, and the wires {pins}"
        raise RigFault("calibration", name, problem)
    starts = (start_backwards, start_forwards)[::forwards]
    bench.learn_motor(
        m,
        reversed=motor.reversed != (forwards < 0),
        breakaway_duty=round(min(max(max(starts) + BREAKAWAY_MARGIN, 0.2), MAX_BREAKAWAY), 2),
    )
    return starts[0], starts[1]


def _nudge(bench: Bench, m: int, direction: int) -> tuple[int, float]:
    """Raises the duty until the joint has moved: which way it went, and at what duty it stirred."""
    machine, j = bench.machine, bench.joint_of(m)
    duties, stirred_at = [0] * len(machine.settings.motors), 0.0
    wait_for_rest(machine, j)
    start = tick = machine.arm(Mode.CREEP)
    driven = [bench.joint_of(other) for other in range(len(duties))]
    moved = _nudges(machine, start, tick)
    while max(abs(moved[k]) for k in driven) < 1 and tick.state.fault != Fault.STALL:
        effort = RAMP_PER_S * (tick.time_s - start.time_s)
        if effort > 1:  # a pressed switch bars it
            break
        duties[m] = round(direction * effort * FULL_DUTY)
        machine.drive(tuple(duties))
        tick = machine.read(tolerate=[Fault.STALL])
        moved = _nudges(machine, start, tick)
        if abs(moved[j]) < STIRRED_SHARE:
            stirred_at = max(stirred_at, abs(tick.state.duties[m]) / FULL_DUTY)
    machine.disarm()
    machine.clear()
    for k in driven:
        if abs(moved[k]) >= 1 and abs(moved[j]) < STIRRED_SHARE:
            problem = f"it moved {machine.names[k]}, so two motors are swapped. Swap their wires"
            raise RigFault("swapped_motors", list(machine.settings.motors)[m], problem)
    return (0 if abs(moved[j]) < 0.5 else 1 if moved[j] > 0 else -1), stirred_at


def wait_for_rest(machine: Machine, j: int) -> None:
    """A joint that still coasts or swings would pass for one that the motor moves."""
    give_up_s, since = machine.tick.time_s + REST_TIMEOUT_S, machine.tick
    while machine.read().time_s < since.time_s + REST_S:
        if abs(_nudges(machine, since, machine.tick)[j]) > RESTING_SHARE:
            since = machine.tick
        if machine.tick.time_s > give_up_s:
            problem = "it does not come to rest. Steady it, and anything that swings from it"
            raise RigFault("calibration", machine.names[j], problem)


def _nudges(machine: Machine, start: Tick, tick: Tick) -> list[float]:
    """How far each joint has moved, in nudges."""
    return [
        (now - then) / joint.counts_per_unit / min(NUDGE[joint.unit], joint.travel / 10 or 1)
        for now, then, joint in zip(tick.counts, start.counts, machine.joints, strict=True)
    ]


@once
def hanging_direction(bench: Bench, j: int) -> None:
    """Shakes a joint that has no motor, and makes it swing the way that the model's does."""
    machine, name = bench.machine, bench.machine.names[j]
    was_reversed = machine.joints[j].encoder.reversed
    expected = [expected_response(bench.rig, d, name) for d in machine.settings.driven_joints]
    if machine.joints[j].home != "gravity" or not any(expected):
        bench.learn_encoder(j, reversed=was_reversed)
        bench.warn(
            f"The model doesn't show how a motor swings {name}, so its direction is unchecked. "
            "Check it with `poise monitor`."
        )
        return
    m = next(m for m, sign in enumerate(expected) if sign)
    by_hand.let_hang(bench, j)
    motor_direction(bench, m)
    driven, stride = bench.joint_of(m), max(1, round(STRIDE_S * machine.settings.board.rate_hz))
    with machine.tracing() as ticks:
        for _ in range(3):
            _shake(machine, driven)
            hanging = [tick.counts[j] for tick in ticks]
            check_channels(machine.settings, name, max(hanging) - min(hanging))
            if sign := response_sign([tick.counts[driven] for tick in ticks], hanging, stride):
                bench.learn_encoder(j, reversed=was_reversed != (sign != expected[m]))
                return
    problem = "its swing does not follow the motor's moves. Let it hang, with nothing touching it"
    raise RigFault("calibration", name, problem)


def _shake(machine: Machine, j: int) -> None:
    """To and fro about where it stands. The sudden stops are what a hanging joint answers."""
    joint, middle = machine.joints[j], machine.tick.counts[j]
    way = SHAKE_S * creep_speed(joint) * joint.counts_per_unit / 2
    for shake in range(SHAKES):
        direction = (-1) ** shake

        def arrived(tick: Tick, direction: int = direction) -> bool:
            return direction * (tick.counts[j] - middle) >= way

        creep(machine, j, direction, arrived)
        machine.wait(SETTLING_S)
