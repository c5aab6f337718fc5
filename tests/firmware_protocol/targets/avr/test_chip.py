"""What the AVR layer adds to the core: pins, PWM, the watchdog, the UART and keeping up."""

from dataclasses import replace

import pytest

from benchmarks.harness.emulator.board import EmulatedBoard, image_for
from benchmarks.harness.emulator.bridges import Bridge, BridgeReader, pulled_up
from benchmarks.harness.emulator.chip import Chip, edge, flash_of
from benchmarks.harness.firmware.bench import Bench
from benchmarks.harness.firmware.edge_rate import losses
from benchmarks.harness.firmware.wirings import DEFAULT_PINS, EVERY_KIND, cartpole, motor
from firmware_protocol.protocol.messages import Fault, Hello, Identify, State, Status
from firmware_protocol.targets.avr.chips import CHIPS, CLOCK_HZ
from firmware_protocol.targets.registry import target_of

pytestmark = pytest.mark.usefixtures("avr_tools")

BRAKING = Bridge(0, "brake")
TICK_INTERRUPT_MASKS = (0x6E, 0x6F, 0x70)  # TIMSK0 to TIMSK2


def driving(wiring, duty=500):
    bench = Bench(EmulatedBoard(wiring), wiring)
    bench.configure()
    bench.speeds = [3] * len(wiring.joints)
    bench.drive(duty)
    return bench


@pytest.mark.parametrize("wiring", EVERY_KIND.values(), ids=EVERY_KIND)
def test_builds_cleanly_and_leaves_space_for_a_policy(wiring):
    image, bench = image_for(wiring), driving(wiring)
    bench.run(500)
    assert image.warnings == ""
    assert image.flash_bytes <= 16_000
    assert image.ram_bytes + bench.board.chip.counters.stack_bytes <= 1000


@pytest.mark.parametrize("wiring", EVERY_KIND.values(), ids=EVERY_KIND)
def test_boots_braking_with_its_inputs_pulled_up(wiring):
    board = EmulatedBoard(wiring)
    assert board.bridges == [BRAKING] * len(wiring.motors)
    inputs = [pin for j in wiring.joints for pin in (j.min_switch, j.max_switch) if pin]
    for name in (*wiring.edge_pins, *inputs, wiring.estop):
        assert pulled_up(board.chip.registers, CHIPS[wiring.board].pins[name]), name


@pytest.mark.parametrize("bridge", DEFAULT_PINS)
def test_no_instruction_of_the_boot_drives_the_motor(bridge):
    wiring = cartpole(bridge=bridge)
    chip = Chip("atmega328p", flash_of(image_for(wiring).intel_hex))
    bridges, seen = BridgeReader(chip.registers, wiring), set()
    for _ in range(25_000):
        chip.run(1)
        seen.update(bridges.read())
    assert seen == {Bridge(0, "floating"), BRAKING}


@pytest.mark.parametrize(
    ("board", "bridge", "between_pulses", "rate_hz"),
    [
        ("uno", "tb6612", "brake", 20_000),
        ("uno", "l298n", "coast", 500),
        ("uno", "pwm_dir", "brake", 20_000),
        ("uno", "two_pwm", "brake", 20_000),
        ("mega", "tb6612", "brake", 3922),
        ("mega", "l298n", "coast", 490),
        ("mega", "pwm_dir", "brake", 3922),
        ("mega", "two_pwm", "brake", 3922),
    ],
)
def test_each_bridge_gets_its_pwm_and_brakes_at_zero(board, bridge, between_pulses, rate_hz):
    bench = driving(cartpole(board, bridge))
    for duty in (1000, -1000, 4, -4, 999, 250, -777):
        bench.duties = [duty]
        bench.run(30)
        (seen,) = bench.board.bridges
        assert seen.duty == pytest.approx(duty, abs=0 if abs(duty) == 1000 else 2)
        assert (seen.between_pulses, round(seen.rate_hz)) == (between_pulses, rate_hz)
    bench.duties = [0]
    bench.run(30)
    assert bench.board.bridges == [BRAKING]


@pytest.mark.parametrize(
    ("bridge", "pins"),
    [
        ("tb6612", ({"pwm": 9, "in1": 7, "in2": 8}, {"pwm": 10, "in1": "A1", "in2": "A2"})),
        ("pwm_dir", ({"pwm": 9, "dir": 7}, {"pwm": 6, "dir": 8})),
        ("two_pwm", ({"in1": 9, "in2": 10},)),
    ],
)
def test_every_bridge_of_a_motor_gets_its_duty_with_the_pwm_inverted(bridge, pins):
    bench = driving(replace(cartpole(), motors=(motor("m", 0, bridge, pins, inverted_pwm=True),)))
    for duty in (1000, -250, 0):
        bench.duties = [duty]
        bench.run(30)
        seen = [(each.duty, each.between_pulses) for each in bench.board.bridges]
        assert seen == [(pytest.approx(duty, abs=2), "brake")] * len(pins)


@pytest.mark.parametrize("board", ["uno", "mega"])
@pytest.mark.parametrize(("tick_runs", "most_ms"), [(True, 10), (False, 18)])
def test_a_hung_main_loop_brakes_and_latches_without_a_reset(board, tick_runs, most_ms):
    bench = driving(cartpole(board))
    chip = bench.board.chip
    masks = {address: chip.registers[address] for address in TICK_INTERRUPT_MASKS}
    chip.hang()
    for address in () if tick_runs else masks:
        chip.registers[address] = 0
    assert bench.ms_until_off() <= most_ms
    bench.speeds = [0, 0]
    bench.run(500)
    assert (bench.board.bridges, chip.counters.resets) == ([BRAKING], 0)
    for address, mask in masks.items():
        chip.registers[address] = mask
    chip.resume()
    assert bench.fresh_state().fault == Fault.WATCHDOG
    assert bench.board.bridges == [BRAKING]


@pytest.mark.parametrize("board", ["uno", "mega"])
def test_a_hang_with_interrupts_off_ends_in_a_reset(board):
    bench = driving(cartpole(board))
    bench.board.chip.hang(interrupts_on=False)
    assert bench.ms_until_off() <= 35
    assert bench.await_message(Hello).boot != bench.hello.boot
    assert (bench.board.bridges, bench.board.chip.counters.resets) == ([BRAKING], 1)


def test_the_main_loop_may_be_busy_for_a_policy_step():
    bench = driving(cartpole())
    for _ in range(20):
        bench.board.chip.hang()
        bench.run(4)
        bench.board.chip.resume()
        bench.run(17)
    bench.speeds = [0, 0]
    state = bench.fresh_state()
    assert (state.status, list(state.counts)) == (Status.ARMED, bench.counts)


def test_every_reset_stops_the_motor_and_changes_the_boot_number():
    bench = driving(cartpole())
    boots = {bench.hello.boot}
    for _ in range(5):
        bench.board.reset()
        assert bench.board.bridges == [BRAKING]
        boots.add(bench.await_message(Hello).boot)
    assert len(boots) == 6


@pytest.mark.parametrize("baud", [57_600, 115_200, 250_000, 500_000, 1_000_000])
def test_baud_rates(baud):
    bench = driving(cartpole(baud=baud))
    assert CLOCK_HZ / bench.board.chip.counters.bit_cycles == pytest.approx(baud, rel=0.025)
    assert bench.fresh_state().bad_frames == 0


@pytest.mark.parametrize("baud", [115_200, 1_000_000])
def test_a_flood_of_requests_delays_no_guard_and_tears_no_frame(baud):
    bench = driving(cartpole(baud=baud))
    bench.await_message(State)
    bench.duties = None
    bench.board.receive(bench.codec.encode(Identify()) * (baud // 300))
    assert bench.ms_until_off() <= 100
    bench.run(200)
    assert bench.state.fault == Fault.COMMAND_TIMEOUT
    assert bench.codec.bad_frames == 0


def test_normally_closed_switches_read_as_pressed_when_open():
    wiring = cartpole()
    closed = replace(
        wiring, joints=(replace(wiring.joints[0], normally_closed=True), wiring.joints[1])
    )
    bench = Bench(EmulatedBoard(closed), closed)
    bench.configure()
    assert bench.state.inputs == 0
    bench.board.chip.run(0, edge(0, CHIPS["uno"].pins["D12"], True))  # the wire breaks
    assert bench.fresh_state().inputs == 0b10


@pytest.mark.parametrize("board", ["uno", "mega"])
def test_two_encoders_at_50_000_edges_a_second_lose_nothing(board):
    assert losses(EmulatedBoard(cartpole(board)), [50, 50], duration_ms=3000) == []


@pytest.mark.parametrize("wiring", EVERY_KIND.values(), ids=EVERY_KIND)
def test_nothing_is_lost_at_the_stated_ceiling(wiring):
    total, joints = target_of(wiring).edge_ceiling_per_s() // 1000, len(wiring.joints)
    assert losses(EmulatedBoard(wiring), [total] + [0] * (joints - 1), duration_ms=500) == []
    assert losses(EmulatedBoard(wiring), [total // joints] * joints, duration_ms=500) == []


@pytest.mark.parametrize("edges_per_ms", [110, 150, 400])
def test_far_too_many_edges_stop_the_motor(edges_per_ms):
    bench = driving(cartpole())
    bench.speeds = [edges_per_ms, -edges_per_ms - 1]
    assert bench.ms_until_off() <= 100
