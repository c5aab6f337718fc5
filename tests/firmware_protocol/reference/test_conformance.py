"""What every board must do. The tests see only bytes and pins, and allow for time on the wire."""

import pytest
from msgspec.structs import replace

from benchmarks.harness.doubles.board import DOUBLES, DoubleBoard, on_double
from benchmarks.harness.emulator.board import EmulatedBoard, on_port
from benchmarks.harness.firmware.bench import GUARDS, JOINT, MOTOR, Bench
from benchmarks.harness.firmware.wirings import ANY_CORE, cartpole
from firmware_protocol.protocol.messages import (
    BRAKING_BIT,
    ESTOP_BIT,
    NO_REPLY,
    PROTOCOL_VERSION,
    Arm,
    Clear,
    Disarm,
    Drive,
    Fault,
    Hello,
    Identify,
    Mode,
    Result,
    Start,
    State,
    Status,
    switch_bit,
)
from firmware_protocol.reference.board import MAX_CREEP_MS, Board
from firmware_protocol.reference.braking import LONGEST_BRAKING_MS
from tests.firmware_protocol.tools import require_tools


@pytest.fixture(params=["python", "uno", "mega", "port-uno", *DOUBLES])
def fresh(request):
    if request.param == "python":
        return Bench(Board(cartpole(), boot=7), cartpole())
    require_tools()
    if request.param in DOUBLES:
        board = DoubleBoard(on_double(ANY_CORE, request.param))
    else:
        is_port = request.param == "port-uno"
        board = EmulatedBoard(on_port(cartpole()) if is_port else cartpole(request.param))
    return Bench(board, board.wiring)


@pytest.fixture
def bench(fresh):
    fresh.configure()
    return fresh


@pytest.fixture
def driving(bench):
    bench.speeds = [3, 0]
    bench.drive(500)
    return bench


def assert_fault(bench, fault, culprit=0):
    state = bench.fresh_state()
    assert (state.status, state.fault, state.culprit) == (Status.FAULT, fault, culprit)
    assert bench.board.outputs == [0]


def assert_duty(bench, duty):
    assert bench.board.outputs == [pytest.approx(duty, abs=2 if duty else 0)]  # a timer's step
    assert bench.state.status == Status.ARMED


def push_after_resting(bench, duty):
    assert bench.arm() == Result.OK
    bench.duties = [0]
    bench.run(50)
    bench.duties = [duty]
    bench.ms_until(lambda: any(bench.board.outputs))


# Connecting


def test_boots_off_and_says_hello_until_started(fresh):
    fresh.run(520)
    hello = Hello(PROTOCOL_VERSION, fresh.wiring.fingerprint, fresh.hello.boot)
    assert fresh.heard == [hello] * 6
    assert fresh.board.outputs == [0]


def test_identify_is_answered_even_while_armed(driving):
    driving.send(Identify())
    assert driving.await_message(Hello) == driving.hello
    assert_duty(driving, 500)


def test_start_needs_every_joint_and_motor(fresh):
    for request in (JOINT, replace(JOINT, index=1), MOTOR):
        assert fresh.ask(Start(period_ms=20, timeout_ms=100)) == Result.INCOMPLETE
        assert fresh.ask(request) == Result.OK
    assert fresh.ask(Arm(mode=Mode.CREEP, boot=fresh.hello.boot, tick=0)) == Result.WRONG_STATUS
    assert fresh.ask(Start(period_ms=20, timeout_ms=100)) == Result.OK
    assert fresh.await_message(State).status == Status.DISARMED


def test_no_host_can_loosen_the_hard_limits(bench):
    joints = [{"index": 2}, {"reach": -1}, {"creep_speed": 0}, {"max_speed": 1}, {"stop_ms": 1001}]
    motors = [{"index": 1}, {"max_duty": 1001}, {"creep_duty": 601}, {"max_duty": 299}]
    motors += [{name: 0} for name in ("breakaway_duty", "rms_duty", "slew")]
    requests = [replace(JOINT, **j) for j in joints] + [replace(MOTOR, **m) for m in motors]
    guards = [{"index": 1}, {"backwards_band": 1001}, {"forwards_band": 1001}]
    requests += [replace(GUARDS, **changes) for changes in guards]
    requests += [Start(period_ms=p, timeout_ms=t) for p, t in ((0, 9), (51, 99), (9, 9), (9, 101))]
    requests += [Arm(mode=mode, boot=bench.hello.boot, tick=1) for mode in (0, 3)]
    assert [bench.ask(request) for request in requests] == [Result.BAD_VALUE] * len(requests)


@pytest.mark.parametrize("period_ms", [5, 50])
def test_one_state_a_period(fresh, period_ms):
    fresh.configure(period_ms=period_ms)
    first, fresh.heard = fresh.state.tick, []
    fresh.run(20 * period_ms + 1)
    assert [state.tick for state in fresh.heard] == list(range(first + 1, first + 21))


def test_counts_pass_sixteen_bits_both_ways(bench):
    bench.configure([{}, {"reversed": 1}])
    bench.speeds = [35, 34]
    bench.run(2000)
    bench.speeds = [0, 0]
    state = bench.fresh_state()
    assert (state.counts, state.encoder_errors) == ((70_000, -68_000), (0, 0))


def test_reports_bad_frames_and_the_age_of_replies(bench):
    bench.board.receive(b"\0junk\0\0more\0")
    state = bench.fresh_state()
    assert (state.bad_frames, state.reply_ms) == (2, NO_REPLY)
    bench.send(Drive(state.tick - 1, (900,)))
    assert 20 <= bench.await_message(State).reply_ms <= 24
    assert bench.board.outputs == [0]


# Arming and driving


def test_arm_must_name_this_boot_and_a_recent_tick(bench):
    bench.run(200)
    boot, tick = bench.hello.boot, bench.state.tick
    for wrong_boot, wrong_tick in ((boot + 1, tick), (boot, tick - 5), (boot, tick + 50)):
        assert bench.ask(Arm(mode=Mode.RUN, boot=wrong_boot, tick=wrong_tick)) == Result.STALE
    assert bench.arm() == Result.OK


def test_only_jogging_is_allowed_before_homing(bench):
    bench.configure([{}, {"homed": 0}])
    assert bench.arm(Mode.RUN) == Result.INCOMPLETE
    assert bench.arm(Mode.CREEP) == Result.OK
    assert bench.arm(Mode.RUN) == Result.WRONG_STATUS


def test_nothing_is_reconfigured_while_armed(driving):
    for request in (JOINT, MOTOR, GUARDS, Start(period_ms=10, timeout_ms=100), Clear()):
        assert driving.ask(request) == Result.WRONG_STATUS


def test_disarm_stops_at_once_and_may_be_repeated(driving):
    for _ in range(2):
        assert driving.ask(Disarm()) == Result.OK
        assert driving.board.outputs == [0]
    assert driving.fresh_state().status == Status.DISARMED


def test_duty_is_slewed_capped_and_reversed(bench):
    bench.configure(motor={"slew": 10, "max_duty": 700, "reversed": 1})
    bench.speeds = [3, 0]
    bench.drive(32_767)
    bench.run(29)
    assert_duty(bench, -300)
    bench.run(100)
    assert_duty(bench, -700)
    assert bench.state.duties == (700,)


def test_an_older_command_does_not_override_a_newer(driving):
    tick = driving.await_message(State).tick
    driving.send(Drive(tick - 1, (-900,)))
    driving.run(8)
    assert_duty(driving, 500)


@pytest.mark.parametrize("traffic", ["silence", "junk", "replay", "future", "arm"])
def test_only_fresh_commands_keep_the_motor_alive(driving, traffic):
    tick = driving.await_message(State).tick
    driving.duties = None
    data = {
        "silence": b"",
        "junk": bytes(range(0, 250, 25)),
        "replay": driving.codec.encode(Drive(tick, (500,))),
        "future": driving.codec.encode(Drive(tick + 100, (500,))),
        "arm": driving.codec.encode(Arm(mode=Mode.RUN, boot=driving.hello.boot, tick=tick)),
    }[traffic]
    for _ in range(45):
        driving.board.receive(data)
        driving.run(2)
    assert driving.ms_until_off() <= 10
    assert_fault(driving, Fault.COMMAND_TIMEOUT)


def test_a_backlog_does_not_keep_the_motor_alive(driving):
    tick = driving.await_message(State).tick
    driving.duties = None
    for answered in range(1, 7):  # a host that takes two periods over each state
        driving.run(40)
        driving.send(Drive(tick + answered, (500,)))
    assert driving.board.outputs == [0]
    assert_fault(driving, Fault.COMMAND_TIMEOUT)


# Faults


def test_estop_latches_and_clears_only_to_disarmed(driving):
    driving.inputs = ESTOP_BIT
    assert driving.ms_until_off() <= 3
    assert driving.ask(Clear()) == Result.ESTOP_OPEN
    driving.inputs = 0
    assert_fault(driving, Fault.ESTOP)
    assert driving.arm() == Result.WRONG_STATUS
    assert driving.ask(Clear()) == Result.OK
    state = driving.fresh_state()
    assert (state.status, state.fault, driving.board.outputs) == (Status.DISARMED, Fault.NONE, [0])


@pytest.mark.parametrize("direction", [-1, 1])
def test_a_limit_switch_ends_a_run_and_the_first_fault_is_kept(driving, direction):
    driving.inputs = switch_bit(0, direction)
    assert driving.ms_until_off() <= 3
    driving.inputs |= ESTOP_BIT
    assert_fault(driving, Fault.LIMIT_SWITCH)
    assert driving.state.inputs == driving.inputs


def test_a_spike_on_an_input_is_ignored(driving):
    for inputs in (ESTOP_BIT, 0, switch_bit(0, 1), 0) * 10:
        driving.inputs = inputs
        driving.run(1)
    assert_duty(driving, 500)


@pytest.mark.parametrize("speed", [-10, 10])
def test_travel_allows_for_the_stopping_distance(bench, speed):
    bench.configure([{"reach": 2000, "stop_ms": 50}])
    bench.drive(100)
    bench.speeds = [speed, 0]
    bench.ms_until_off()
    assert 1500 <= abs(bench.counts[0]) <= 1530
    assert_fault(bench, Fault.TRAVEL)


def test_speed_limit(bench):
    bench.configure([{}, {"max_speed": 10 * 256}])
    bench.speeds = [3, -10]
    bench.drive(500)
    bench.run(200)
    bench.speeds = [3, -12]
    assert bench.ms_until_off() <= 5
    assert_fault(bench, Fault.SPEED, culprit=1)


@pytest.mark.parametrize(("duty", "trips_ms"), [(200, 220), (-300, 110), (1000, 44)])
def test_a_jam_trips_sooner_the_harder_the_push(bench, duty, trips_ms):
    push_after_resting(bench, duty)
    assert bench.ms_until_off() == trips_ms
    assert_fault(bench, Fault.STALL)


def test_a_flickering_count_does_not_hide_a_jam(bench):
    bench.drive(200)
    for step in (1, -1) * 130:
        bench.speeds = [step, 0]
        bench.run(1)
    assert_fault(bench, Fault.STALL)


@pytest.mark.parametrize(("speed", "status"), [(3, Status.ARMED), (0, Status.FAULT)])
def test_a_weak_duty_after_a_pulse_is_a_jam_unless_the_pulse_braked(bench, speed, status):
    bench.speeds = [speed, 0]
    push_after_resting(bench, -200)
    bench.speeds = [0, 0]
    for duty in (0, 30, -30) * 7:
        bench.duties = [duty]
        bench.run(20)
    assert bench.fresh_state().status == status


def test_a_duty_below_breakaway_is_no_jam(bench):
    bench.drive(199)
    bench.run(1000)
    assert_duty(bench, 199)


def test_a_coupled_joint_must_answer_a_push(bench):
    bench.configure([{}, {"coupled": 1}])
    bench.speeds = [3, 0]
    bench.drive(500)
    assert 240 <= bench.ms_until_off() <= 280
    assert_fault(bench, Fault.FROZEN_ENCODER, culprit=1)


def test_a_push_that_only_holds_a_speed_need_not_move_a_coupled_joint(bench):
    bench.configure([{}, {"coupled": 1}])
    assert bench.ask(replace(GUARDS, jolt_speed=2 * 256)) == Result.OK
    bench.speeds = [3, 0]
    bench.run(50)
    bench.speeds = [3, 1]
    bench.drive(500)
    bench.run(20)
    bench.speeds = [3, 0]
    bench.run(600)
    assert_duty(bench, 500)
    bench.speeds = [6, 0]
    assert bench.ms_until_off() <= 10
    assert_fault(bench, Fault.FROZEN_ENCODER, culprit=1)


@pytest.mark.parametrize("duty", [0, 150, -150])
def test_the_dither_finds_a_jam_below_breakaway(bench, duty):
    assert bench.ask(replace(GUARDS, dithers=1)) == Result.OK
    bench.duties = [duty]
    assert bench.arm() == Result.OK
    assert bench.ms_until(lambda: bench.state.fault, 3000) > 400
    assert_fault(bench, Fault.STALL)


def test_the_dither_ends_as_soon_as_the_joint_moves(bench):
    assert bench.ask(replace(GUARDS, dithers=1)) == Result.OK
    bench.duties = [0]
    assert bench.arm() == Result.OK
    assert 2030 <= bench.ms_until(lambda: bench.board.outputs[0] >= 40, 3000) <= 2050
    bench.counts[0] += 3
    assert bench.ms_until_off() <= 3
    bench.run(500)
    assert_duty(bench, 0)


def test_a_swinging_joint_cannot_stop_dead(bench):
    bench.configure([{}, {"coupled": 1, "max_speed": 20 * 256}])
    bench.speeds = [0, 3]
    bench.drive(100)
    bench.run(100)
    bench.speeds = [0, 0]
    assert 60 <= bench.ms_until_off() <= 61
    assert_fault(bench, Fault.FROZEN_ENCODER, culprit=1)


def test_rare_encoder_errors_are_counted_and_a_burst_trips(driving):
    for gap_ms in [200] * 5 + [2] * 9:
        assert_duty(driving, 500)
        driving.errors = [0, driving.errors[1] + 1]
        driving.run(gap_ms)
    assert_fault(driving, Fault.ENCODER_ERRORS, culprit=1)
    assert (driving.state.encoder_errors, driving.state.counts[1]) == ((0, 14), 0)


def test_sustained_duty_trips_and_the_motor_stays_warm(bench):
    bench.configure(motor={"rms_duty": 400})
    bench.speeds = [3, 0]
    bench.drive(1000)
    assert bench.ms_until_off(2000) == pytest.approx(1428, abs=3)  # -8192 ln(1 - 0.4^2)
    assert_fault(bench, Fault.OVERLOAD)
    assert bench.ask(Clear()) == Result.OK
    bench.drive(1000)
    assert bench.ms_until_off() < 50


# Reverse braking


class Flywheel:
    """The first joint, with no friction. Full duty adds 0.1 counts a millisecond to its speed."""

    def __init__(self, bench, sign=1, **joint):
        self.bench, self.sign, self.speed, self.position = bench, sign, 0.0, 0.0
        bench.configure([joint])
        assert bench.ask(replace(GUARDS, brake_counts=100)) == Result.OK
        bench.drive(500)
        self.run(200)

    def run(self, ms):
        for _ in range(ms):
            self.speed += self.sign * self.bench.board.outputs[0] / 10_000
            self.position += self.speed
            self.bench.speeds = [round(self.position) - self.bench.counts[0], 0]
            self.bench.run(1)


@pytest.mark.parametrize("ending", ["silence", "disarm", "switch"])
def test_a_light_joint_is_driven_to_rest_with_no_host(bench, ending):
    wheel = Flywheel(bench)
    assert wheel.speed > 9
    bench.duties = None
    if ending == "disarm":
        bench.send(Disarm())
    bench.inputs = switch_bit(0, 1) * (ending == "switch")
    wheel.run(200)
    assert bench.state.inputs & BRAKING_BIT
    assert bench.state.status != Status.ARMED
    wheel.run(700)
    assert abs(wheel.speed) < 0.15
    assert not bench.state.inputs & BRAKING_BIT
    assert bench.board.outputs == [0]


def test_an_estop_cuts_the_drive_at_once_even_while_braking(bench):
    wheel = Flywheel(bench)
    bench.send(Disarm())
    wheel.run(30)
    assert bench.board.outputs[0] < -500
    bench.inputs = ESTOP_BIT
    assert bench.ms_until_off() <= 3
    bench.inputs = 0
    wheel.run(100)
    assert_fault(bench, Fault.ESTOP)


def test_a_joint_whose_sign_is_wrong_is_never_driven_to_rest(bench):
    wheel = Flywheel(bench, reversed=1)
    assert bench.ask(Disarm()) == Result.OK
    before = wheel.speed
    wheel.run(400)
    assert wheel.speed == before


def test_braking_that_adds_speed_is_given_up(bench):
    wheel = Flywheel(bench)
    bench.send(Disarm())
    wheel.run(3)
    before, wheel.sign = wheel.speed, -1
    wheel.run(100)
    assert bench.board.outputs == [0]
    assert wheel.speed < before + 6


@pytest.mark.parametrize("death", ["frozen", "errors"])
def test_braking_ends_with_its_encoder(bench, death):
    wheel = Flywheel(bench)
    bench.send(Disarm())
    wheel.run(30)
    assert bench.board.outputs[0] < -500
    if death == "frozen":
        bench.speeds = [0, 0]
    for _ in range(16):
        bench.errors = [bench.errors[0] + (death == "errors"), 0]
        bench.run(2)
    assert bench.board.outputs == [0]


def test_braking_is_limited_in_time(bench):
    Flywheel(bench)
    assert bench.ask(Disarm()) == Result.OK
    bench.run(20)
    assert bench.ms_until_off(LONGEST_BRAKING_MS) >= LONGEST_BRAKING_MS - 30


# Jogging


def test_jogging_is_limited_in_duty_and_speed(bench):
    bench.speeds = [3, 0]
    bench.drive(1000, Mode.CREEP)
    for speed, duty in ((3, 300), (6, 0), (-6, 0), (4, 300)):
        bench.speeds = [speed, 0]
        bench.run(30)
        assert_duty(bench, duty)


@pytest.mark.parametrize("direction", [-1, 1])
@pytest.mark.parametrize("limit", ["switch", "reach"])
def test_jogging_leads_only_away_from_a_limit(bench, limit, direction):
    if limit == "switch":
        bench.inputs = switch_bit(0, direction)
    else:
        bench.configure([{"centre": -101 * direction, "reach": 100}])
    bench.drive(-150 * direction, Mode.CREEP)
    bench.run(50)
    assert_duty(bench, -150 * direction)
    bench.duties = [150 * direction]
    bench.run(50)
    assert_duty(bench, 0)


@pytest.mark.parametrize("fresh", ["python", "uno"], indirect=True)  # the Mega has the same core
def test_jogging_is_limited_in_time(bench):
    bench.drive(100, Mode.CREEP)
    assert bench.ms_until_off(MAX_CREEP_MS) >= MAX_CREEP_MS - 30
    assert_fault(bench, Fault.CREEP_TIMEOUT)
