"""Each core's header, on the host against a test double that misbehaves as that core does."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

from benchmarks.harness.doubles import board as doubles
from benchmarks.harness.doubles.board import DOUBLES, DoubleBoard, on_double
from benchmarks.harness.emulator.bridges import Bridge
from benchmarks.harness.firmware.bench import Bench
from benchmarks.harness.firmware.parts import RAMP_MS, stepping_at
from benchmarks.harness.firmware.wirings import (
    ANY_CORE,
    MAGNETIC,
    WIPER,
    joint,
    motor,
    stepped,
    stepper,
)
from firmware_protocol.protocol.messages import (
    ESTOP_BIT,
    NO_REPLY,
    Clear,
    Fault,
    Result,
    SelfTest,
    Status,
    Timing,
)
from firmware_protocol.protocol.wiring import JointWiring, MotorWiring, Wiring
from firmware_protocol.reference import angles
from firmware_protocol.targets.registry import target_of
from runtime.devices.custom import CustomMotor
from runtime.devices.encoder import Encoder

pytestmark = pytest.mark.usefixtures("avr_tools")
each_core = pytest.mark.parametrize("core", DOUBLES)

FAST = JointWiring("fast", Encoder(2, 4, "x2", counts_per_turn=1200).driver)
ODD = MotorWiring("odd", 3, CustomMotor(joint="wiper", custom="duty").driver)
PAIR = ({"pwm": 9, "dir": 12}, {"pwm": 10, "dir": "A2"})
EVERY_PART = Wiring(
    "",
    115_200,
    (stepped("counted"), FAST, MAGNETIC, WIPER),
    (stepper("a", 0, 6, 7, 8), motor("pair", 1, "pwm_dir", PAIR, inverted_pwm=True), ODD),
    "A0",
    folder=Path(__file__).parent,
)


def driving(core):
    bench = Bench(DoubleBoard(on_double(ANY_CORE, core)), on_double(ANY_CORE, core))
    bench.configure()
    bench.speeds = [3, 3]
    bench.drive(500)
    return bench


def with_every_part(core, steps_per_ms=4):
    wiring = on_double(EVERY_PART, core)
    return stepping_at(DoubleBoard(wiring), wiring, steps_per_ms)


@each_core
def test_a_host_that_stops_reading_delays_no_guard_and_tears_no_frame(core):
    bench = driving(core)
    assert bench.board.bridges == [Bridge(500, "brake", pytest.approx(20_000, rel=0.01))]
    bench.duties, bench.board.flags = None, 0
    bench.board.receive(bench.codec.encode(SelfTest(False)) * 60)  # whose answers fill any buffer
    bench.run(50)
    bench.inputs = ESTOP_BIT
    assert bench.ms_until_off() <= 3
    bench.run(300)
    bench.board.flags = doubles.HOST_READS
    bench.run(100)
    bench.send(SelfTest(False))
    assert bench.await_message(Timing).ticks == pytest.approx(bench.now_ms, abs=5)
    assert (bench.state.fault, bench.codec.bad_frames) == (Fault.ESTOP, 0)


@pytest.mark.parametrize("core", ["esp32", "rp2040", "stm32", "teensy", "r4-minima", "samd"])
def test_native_usb_carries_a_state_and_its_answer_every_millisecond(core):
    bench = Bench(DoubleBoard(on_double(ANY_CORE, core)), on_double(ANY_CORE, core))
    bench.configure(period_ms=1, timeout_ms=5)
    bench.speeds = [3, 3]
    bench.drive(500)
    bench.heard = []
    bench.run(300)
    assert [state.tick - bench.heard[0].tick for state in bench.heard] == list(range(300))
    assert {(state.status, state.reply_ms) for state in bench.heard} == {(Status.ARMED, 1)}


@each_core
def test_a_hung_main_loop_brakes_and_latches_without_a_reset(core):
    bench = driving(core)
    bench.board.flags |= doubles.LOOP_HANGS
    assert bench.ms_until_off() <= 10
    bench.run(700)
    bench.board.flags = doubles.HOST_READS
    assert bench.fresh_state().fault == Fault.WATCHDOG
    assert (bench.board.bridges, bench.board.resets) == ([Bridge(0, "brake")], 0)


@each_core
@pytest.mark.parametrize("failure", [doubles.INTERRUPTS_HANG, doubles.TIMER_STOPS])
def test_the_watchdog_resets_a_board_whose_timer_cannot_run(core, failure):
    bench = driving(core)
    bench.board.flags |= failure
    assert bench.ms_until_off() <= {"teensy": 505, "esp32": 305}.get(core, 35)
    assert bench.board.resets == 1


@each_core
def test_the_self_test_times_a_hang(core):
    bench = driving(core)
    for hang, cut_ms in ((False, NO_REPLY), (True, pytest.approx(9, abs=1))):
        bench.send(SelfTest(hang))
        timing = bench.await_message(Timing)
        assert (timing.cut_ms, timing.longest_gap_ms, timing.passes) == (cut_ms, 1, timing.ticks)
    assert (bench.fresh_state().fault, bench.board.outputs) == (Fault.WATCHDOG, [0])


@each_core
def test_every_part_works_with_the_stepper_at_its_ceiling(core):
    steps_per_ms = target_of(on_double(EVERY_PART, core)).step_ceiling_per_s() // 1000
    bench = with_every_part(core, steps_per_ms)
    before, bench.speeds, bench.duties = bench.board.drivers[0].steps, [0, 7, 4, -4], [999, -300, 9]
    bench.run(200)
    assert bench.board.drivers[0].steps - before == pytest.approx(200 * steps_per_ms, abs=2)
    _, first, _, second = bench.board.bridges
    assert (first.duty, second.duty) == pytest.approx((-300, -300), abs=2)
    bench.speeds, bench.duties = [0] * 4, [-999, 0, 0]
    bench.run(150)
    bench.duties = None
    bench.run(200)
    assert bench.state.counts == (bench.board.drivers[0].steps, *bench.counts[1:])
    assert (bench.state.fault, bench.state.encoder_errors) == (Fault.COMMAND_TIMEOUT, (0,) * 4)


@each_core
def test_a_stuck_bus_ramps_the_stepper_down_and_stops_the_rest(core):
    bench, counts = with_every_part(core, 4), []
    bench.duties[2], bench.counts[2] = 0, angles.READING_STUCK_BUS
    for _ in range(RAMP_MS + 30):
        counts.append(bench.board.drivers[0].steps)
        bench.run(1)
    assert bench.board.outputs == [0, 0, 0]
    if core in ("samd", "stm32"):  # whose Wire hangs, with a custom motor to be stopped
        assert bench.board.resets == 1
        return
    rates = [after - before for before, after in pairwise(counts)]
    assert max(before - after for before, after in pairwise(rates)) <= 2
    fault = Fault.WATCHDOG if core == "teensy" else Fault.STUCK_BUS  # its Wire waits 16 ms
    assert (bench.state.fault, bench.board.holding[0]) == (fault, True)


@pytest.mark.parametrize(
    ("duty", "fault"), [(701, Fault.NONE), (702, Fault.SLOW_DEVICE), (704, Fault.DEVICE_FAILED)]
)
def test_a_slow_or_failing_function_trips_the_board(duty, fault):
    bench = with_every_part("rp2040")
    bench.speeds, bench.duties = [0, 3, 0, 4], [0, 500, duty]
    bench.run(40)
    assert (bench.state.fault, bench.state.culprit) == (fault, 3 * bool(fault))
    assert bench.board.outputs[1:] == ([0, 0] if fault else [500, duty])


@each_core
def test_a_hung_function_stops_the_bridges_and_restarts_the_board_to_stop_its_motor(core):
    bench = with_every_part(core)
    bench.duties[2] = 703
    bench.ms_until(lambda: bench.board.outputs[2] == 703)
    assert bench.ms_until(lambda: not bench.board.outputs[1]) <= 10
    assert bench.ms_until(lambda: not bench.board.outputs[2]) <= 30
    assert bench.board.resets == 1


def test_an_enable_pin_stops_a_hung_motor_with_no_restart():
    gated = CustomMotor(joint="cart", custom="duty", enable_pin=8).driver
    wiring = replace(ANY_CORE, motors=(MotorWiring("odd", 0, gated),), folder=EVERY_PART.folder)
    bench = Bench(DoubleBoard(wiring := on_double(wiring, "teensy")), wiring)
    bench.configure()
    bench.drive(199)
    bench.duties = [703]
    bench.ms_until(lambda: bench.board.outputs == [703])
    assert bench.ms_until_off() <= 10
    bench.run(100)
    assert (bench.board.outputs, bench.board.resets) == ([0], 0)


@pytest.mark.parametrize(
    ("core", "changes", "pin"),
    [
        ("stm32", {"joints": (joint("a", 2, 3), joint("b", 10, 18))}, 18),
        ("r4-minima", {"motors": (motor("m", 0, "pwm_dir", {"pwm": 8, "dir": 7}),)}, 8),
    ],
)
def test_a_pin_that_cannot_serve_is_named_and_nothing_arms(core, changes, pin):
    wiring = on_double(replace(ANY_CORE, **changes), core)
    bench = Bench(DoubleBoard(wiring), wiring)
    bench.configure()
    bench.ask(Clear())
    state = bench.fresh_state()
    assert (state.status, state.fault, state.culprit) == (Status.FAULT, Fault.BAD_PIN, pin)
    assert bench.arm() == Result.WRONG_STATUS
