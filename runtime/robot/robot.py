"""A rig behind a link: its joints by name and unit, their zeros, and the board's status."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from firmware_protocol.onboard import motion
from firmware_protocol.protocol import messages
from firmware_protocol.protocol.integers import FULL_DUTY, wrap
from firmware_protocol.protocol.messages import (
    Arm,
    Clear,
    Fault,
    Mode,
    Request,
    Result,
    State,
    Status,
)
from firmware_protocol.reference.board import OF_SENSORS
from firmware_protocol.reference.braking import LONGEST_BRAKING_MS
from runtime.devices.actuator import Actuator
from runtime.devices.encoder import Encoder
from runtime.faults import STEPPER_STALL, RigFault, fault_name
from runtime.link.link import ATTEMPTS, Link
from runtime.link.ports import Port
from runtime.rig import Settings, board_setup
from runtime.rig.estimate_setup import estimate_configs
from runtime.robot.operator import Operator, named
from runtime.util import PoiseError

MOTOR_FAULTS = (Fault.STALL, Fault.OVERLOAD)
TIMEOUTS = (Fault.COMMAND_TIMEOUT, Fault.CREEP_TIMEOUT, Fault.WATCHDOG)
BOARD_FAULTS = (Fault.ESTOP, *TIMEOUTS, Fault.TOO_MANY_RESETS, Fault.SELF_CHECK)  # with no culprit


@dataclass(slots=True)
class Tick:
    """One state of the board, and what the host made of it. Lists are in the rig's order."""

    number: int  # since the connection began; it does not wrap
    time_s: float
    state: State
    counts: list[int]  # not wrapped either
    positions: list[float | None]  # None until the joint is homed
    phase: str
    episode: int
    command: Sequence[int] | None = None  # the duties that answered it
    goals: Sequence[float] = ()  # as the policy saw them

    def pressed(self, joint: int, direction: int) -> bool:
        return bool(self.state.inputs & messages.switch_bit(joint, direction))


class Robot:
    """`watch` is given each tick, in order, once the host has done with it."""

    def __init__(
        self, settings: Settings, port: Port, watch: Callable[[Tick], None] = lambda tick: None
    ) -> None:
        self.settings = settings
        self.names, self.joints = list(settings.joints), list(settings.joints.values())
        self._counts_per_unit = [joint.counts_per_unit for joint in self.joints]
        self.driven = settings.driven_indices
        self.zeros: list[int | None] = [None] * len(self.joints)
        self.ends: dict[int, tuple[float, float]] = {}  # counts from zero to an end, and the reach
        self.inherited_ends: dict[int, dict[int, float]] = {}  # their counts, until it is homed
        self.phase, self.episode = "idle", 0
        self.mode = Mode.CREEP  # in which it was last armed
        self.outdated = False  # its firmware neither reverse-brakes nor dithers
        self._holding = False  # whether the steppers' drivers are enabled
        self._sensors: dict[int, object] = {}  # what each absolute one was last configured with
        self._estimates: dict[object, Request] = {}  # likewise
        self._waited_s = 0.0  # for the operator
        self._link = Link(port, board_setup.wiring_of(settings))
        self.now_s = port.now_s  # by the host's clock
        self.paced: bool = getattr(port, "paced", False)  # simulated, but keeping to the clock
        self.stopped: Callable[[], bool] = bool  # once it is true, no motor is armed or driven
        self._watch = watch
        self._after_read: Callable[[], None] = lambda: None
        self._tick: Tick | None = None
        self._earlier_tick: Tick | None = None
        self._homed_configs = board_setup.joint_configs(settings)
        self._braking_joints: Sequence[int] = ()  # whose travel guards do not look ahead just now
        self._watched = True
        self._extremes = [(0, 0)] * len(self.joints)  # of the ticks handed over

    @property
    def tick(self) -> Tick:
        assert self._tick is not None, "start first"
        return self._tick

    @property
    def motors(self) -> list[Actuator]:
        return list(self.settings.motors.values())

    @property
    def inertia(self) -> messages.Inertia:
        """The IMU's newest reading, except during a run."""
        assert self._link.inertia is not None, "only a board with an IMU sends one"
        return self._link.inertia

    @property
    def busy_s(self) -> float:
        """By the board's clock, less the waits for the operator."""
        return self.tick.time_s - self._waited_s

    @property
    def lasting_ends(self) -> dict[int, dict[int, float]]:
        """The counts at the ends of each joint that the board goes on measuring with no host.

        A stepper's count means nothing once its driver is let go, and an absolute sensor's starts
        again with each connection.
        """
        return {
            j: {-1: zero - half_counts, 1: zero + half_counts}
            for j, (half_counts, _) in self.ends.items()
            if (zero := self.zeros[j]) is not None and isinstance(self.joints[j].sensor, Encoder)
        }

    def start(self, tolerate: Sequence[Fault] = (), earlier: "Robot | None" = None) -> None:
        """The ends that an `earlier` robot found hold if the board has counted on undisturbed."""
        hello = self._link.greet()
        self._boot, self.outdated = hello.boot, hello.protocol < messages.PROTOCOL_VERSION
        self._link.insist(messages.Disarm())  # one that did not reset is as its last host left it
        self.configure(self.settings)
        self._link.insist(board_setup.start_request(self.settings))
        self._link.begin_stream()
        if (state := self.read(tolerate=tuple(Fault)).state).fault not in (Fault.NONE, Fault.ESTOP):
            # With no host, this is the only record of why it stopped.
            held = self.fault_of(state)
            logging.getLogger(__name__).warning("The board held an earlier fault. %s", held)
        if earlier and earlier._boot == hello.boot and state.fault == Fault.NONE:
            ends = earlier.lasting_ends.items()
            same = {j: e for j, e in ends if earlier.joints[j].sensor == self.joints[j].sensor}
            self.inherited_ends = same
        self.clear(tolerate)

    def configure(self, settings: Settings) -> None:
        """Adopts other settings for the same wiring. A changed encoder loses its zero."""
        before, self.settings = self.joints, settings
        self.joints = list(settings.joints.values())
        self._counts_per_unit = [joint.counts_per_unit for joint in self.joints]
        for j, (old, new) in enumerate(zip(before, self.joints, strict=True)):
            zero = self.zeros[j]
            self.forget_zero(j)
            if zero is not None and old.sensor == new.sensor:
                self.set_zero(j, zero)
        for config in board_setup.motor_configs(settings):
            self._link.insist(config)
        for guards in () if self.outdated else board_setup.guard_configs(settings):
            self._link.insist(guards)
        self.hold(self._holding)
        for request in estimate_configs(settings):
            self.configure_estimate(request)
        for sensor in board_setup.sensor_configs(settings):
            # Its count starts again from its reading, so this is sent only if it must be.
            if self._sensors.get(j := sensor.index) != (sensor, self.joints[j].sensor.reversed):
                self._sensors[j] = sensor, self.joints[j].sensor.reversed
                self._link.insist(sensor)
                if self._tick:
                    self._take(self._link.unread_states())

    def configure_estimate(self, request: Request) -> None:
        """It makes the board forget what it has learned, so it is sent only if it is new."""
        if self._estimates.get(key := (request.CODE, getattr(request, "index", 0))) != request:
            self._estimates[key] = request
            self._link.insist(request)

    def hold(self, holding: bool) -> None:
        """Enables or disables the steppers' drivers. Arming enables them too."""
        self._holding = holding
        for stepper in board_setup.stepper_configs(self.settings, holding):
            self._link.insist(stepper)

    def distrust_step_counts(self) -> None:
        """Joints that have no sensor must be homed again. The board guards them meanwhile."""
        self.zeros = [None if j.steps else z for j, z in zip(self.joints, self.zeros, strict=True)]

    def stop(self) -> None:
        """Never raises: if the board cannot be told, its command watchdog stops the motor."""
        if self._tick is not None:
            with contextlib.suppress(PoiseError):
                self._link.post(messages.Disarm())  # a repeat would come after the watchdog
                self._link.request(messages.Disarm(), attempts=2)
                self._take(self._link.unread_states())
                self._take(self._link.states())  # one more, which shows the motor off
                self.wait_for_braking(tolerate=tuple(Fault))
            with contextlib.suppress(PoiseError):
                self._take(self._link.unread_states())
                self._hand_over()

    def read(self, tolerate: Sequence[Fault] = ()) -> Tick:
        """The next tick, or the newest if the host is behind. Raises RigFault on a fault."""
        self._hand_over()
        self._take(self._link.states())
        state = self.tick.state
        if state.status == Status.FAULT and state.fault not in tolerate:
            raise self.fault_of(state)
        self._after_read()
        return self.tick

    @contextlib.contextmanager
    def after_each_read(self, call: Callable[[], None]) -> Iterator[None]:
        """Lets a caller end whatever the robot is doing, by raising from `call`."""
        before = self._after_read

        def both() -> None:
            before()
            call()

        self._after_read = both
        try:
            yield
        finally:
            self._after_read = before

    @contextlib.contextmanager
    def tracing(self) -> Iterator[list[Tick]]:
        """Collects the ticks that are read, from the present one on."""
        ticks = [self.tick]
        with self.after_each_read(lambda: ticks.append(self.tick)):
            yield ticks

    def wait(self, seconds: float, tolerate: Sequence[Fault] = ()) -> None:
        end_s = self.tick.time_s + seconds
        while self.read(tolerate).time_s < end_s:
            pass

    def wait_for_braking(self, tolerate: Sequence[Fault]) -> None:
        """Returns once the board has ended any reverse braking."""
        give_up_s = self.tick.time_s + 2 * LONGEST_BRAKING_MS / 1000
        while self.tick.state.inputs & messages.BRAKING_BIT:
            if self.read(tolerate).time_s > give_up_s:
                raise RigFault("refused", detail="the board does not end its braking. Reflash it")

    def ask(self, operator: Operator, request: str, **details: str | int) -> None:
        """Serves the link until the operator has done what is asked."""
        if "joint" in details:
            details |= named(self.settings, str(details["joint"]))
        steppers = self.settings.steppers.values()
        if stepped := any(motor.joint == details.get("joint") for motor in steppers):
            self.hold(False)
        with self.waiting_for_operator():
            operator.ask(request, **details)
            self.wait_for_operator(operator.done, request)
        if stepped:
            self.hold(True)

    @contextlib.contextmanager
    def waiting_for_operator(self) -> Iterator[None]:
        """Keeps the time out of `busy_s`."""
        asked_s = self.tick.time_s
        yield
        self._waited_s += self.read().time_s - asked_s

    def wait_for_operator(
        self, done: Callable[[], bool], request: str, awaited: Callable[[], object] = str
    ) -> None:
        give_up_s = self.tick.time_s + motion.OPERATOR_TIMEOUT_S
        while not done():
            if self.read().time_s > give_up_s:
                minutes = motion.OPERATOR_TIMEOUT_S / 60
                problem = f"the request `{request}` was not met within {minutes:g} minutes"
                problem += f". It waited for {awaited()}" if awaited() else ""
                raise RigFault("no_operator", detail=problem)

    def drive(self, duties: Sequence[int], pretend: bool = False) -> None:
        """Answers the tick last read. To `pretend` records the duties, but sends zeros."""
        self._heed_stop()
        tick, sent = self.tick, (0,) * len(duties) if pretend else tuple(duties)
        self._link.send(messages.Drive(tick.state.tick, sent))
        tick.command = duties

    def _heed_stop(self) -> None:
        if self.stopped():
            raise KeyboardInterrupt

    def drive_motor(self, motor: int, duty: float) -> None:
        """As `drive`, with a duty from -1 to 1 for one motor, and none for the others."""
        self.drive([round(duty * FULL_DUTY) * (m == motor) for m in range(len(self.driven))])

    def has_policy(self, fingerprint: int) -> bool:
        return self._link.request(messages.HasPolicy(fingerprint=fingerprint)) == Result.OK

    def self_test(self, hang: bool = False) -> messages.Timing:
        return self._link.self_test(hang)

    def aim(self, goal: int, place: int) -> None:
        self._link.send(messages.Aim(goal, place))

    def arm(self, mode: Mode, tolerate: Sequence[Fault] = ()) -> Tick:
        """Returns the board's first tick under arms, which the caller must answer, or a fault's."""
        self._heed_stop()
        for j in self._braking_joints:
            if self.zeros[j] is not None:
                self._link.insist(self._homed_configs[j])
        self._braking_joints, self.mode, self._holding = (), mode, True
        for _ in range(ATTEMPTS):
            # Waiting for a lost Ack would starve an armed board of commands, so the states tell.
            newest = self.read(tolerate).state.tick
            self._link.post(Arm(mode=mode, boot=self._boot, tick=newest))
            give_up_s = self.tick.time_s + self.settings.safety.command_timeout_s
            while self.tick.time_s < give_up_s:
                if self.read(tolerate).state.status != Status.DISARMED:
                    return self.tick
        raise RigFault("link_lost", detail="the board did not arm. The link is too slow or noisy")

    def rearm_to_brake(self, joints: Sequence[int]) -> None:
        """After a trip, which would recur at once if these joints' travel guards looked ahead.

        There is no time to wait for an Ack, so the states tell. `arm` restores the guards.
        """
        self._braking_joints, self.mode = joints, Mode.RUN
        for j in joints:
            self._link.post(replace(self._homed_configs[j], stop_ms=0))
        self._link.post(Clear())
        self._link.post(Arm(mode=Mode.RUN, boot=self._boot, tick=self.tick.state.tick))

    def disarm(self) -> None:
        """Returns once a state shows the motor off."""
        for _ in range(ATTEMPTS * ATTEMPTS):
            # Repeated on every tick, so that one lost frame doesn't become a watchdog fault.
            self._link.post(messages.Disarm())
            if self.read(tolerate=tuple(Fault)).state.status != Status.ARMED:
                return
        raise RigFault("link_lost")

    def clear(self, tolerate: Sequence[Fault] = ()) -> None:
        """Clears the board's fault. States that were sent before that are passed over."""
        if self._link.request(Clear()) == Result.ESTOP_OPEN and Fault.ESTOP not in tolerate:
            raise RigFault("estop")
        self._take(self._link.unread_states())
        self.read(tolerate)

    def set_zero(self, joint: int, count: float, reach: float | None = None) -> None:
        """`reach`, in counts, can only shorten the travel that rig.toml allows."""
        zero, config = round(count), board_setup.joint_configs(self.settings)[joint]
        reach = config.reach if reach is None else min(config.reach, max(1, round(reach)))
        self._homed_configs[joint] = replace(config, homed=True, centre=wrap(zero, 32), reach=reach)
        self._link.insist(self._homed_configs[joint])
        self.zeros[joint] = zero

    def forget_zero(self, joint: int) -> None:
        """The board then lets the joint jog to its very ends, and refuses to run."""
        self._link.insist(board_setup.joint_configs(self.settings)[joint])
        self.zeros[joint] = None

    def position(self, joint: int) -> float:
        return self.from_zero()[joint] / self._counts_per_unit[joint]

    def speed(self, joint: int) -> float:
        """The mean since the tick before."""
        if (earlier := self._earlier_tick) is None:
            return 0.0
        moved = (self.tick.counts[joint] - earlier.counts[joint]) / self._counts_per_unit[joint]
        return moved / (self.tick.time_s - earlier.time_s)

    def from_zero(self) -> list[int]:
        return [c - (zero or 0) for c, zero in zip(self.tick.counts, self.zeros, strict=True)]

    def span(self, joint: int) -> int:
        """The width, in counts, of the range that a joint has covered since `forget_spans`."""
        counts = (*self._extremes[joint], self.tick.counts[joint])
        return max(counts) - min(counts)

    def forget_spans(self) -> None:
        self._extremes = [(count, count) for count in self.tick.counts]

    def _take(self, states: list[State]) -> None:
        for state in states:
            self._hand_over()
            last = self._earlier_tick = self._tick
            number = last.number + ((state.tick - last.state.tick) & 0xFFFF) if last else 0
            counts, positions = [], []
            for j, count in enumerate(state.counts):
                if last:
                    count = last.counts[j] + wrap(count - last.counts[j], 32)
                zero, scale = self.zeros[j], self._counts_per_unit[j]
                counts.append(count)
                positions.append(None if zero is None else (count - zero) / scale)
            time_s = number / self.settings.board.rate_hz
            self._tick = Tick(number, time_s, state, counts, positions, self.phase, self.episode)
            self._watched = False

    def _hand_over(self) -> None:
        """Does what can wait until the tick has been answered."""
        if not self._watched:
            self._watched = True
            self._extremes = [
                (min(low, count), max(high, count))
                for (low, high), count in zip(self._extremes, self.tick.counts, strict=True)
            ]
            self._watch(self.tick)

    def fault_of(self, state: State) -> RigFault:
        return fault_of(self.settings, state)


def fault_of(settings: Settings, state: State) -> RigFault:
    names = list(settings.motors if state.fault in MOTOR_FAULTS else settings.joints)
    known = state.fault not in BOARD_FAULTS and state.culprit < len(names)
    culprit, detail = names[state.culprit] if known else "", ""
    if state.fault == Fault.STALL and state.culprit in settings.steppers:
        detail = STEPPER_STALL
    elif state.fault == Fault.BAD_PIN:
        culprit = f"pin {state.culprit}"
    elif state.fault in OF_SENSORS and known:
        detail = settings.joints[culprit].sensor.explain_fault(Fault(state.fault))
    return RigFault(fault_name(state.fault), culprit, detail)
