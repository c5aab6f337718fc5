"""The one loop that plays episodes on a rig, with a safety reset between them."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from firmware_protocol.protocol.messages import Fault, Mode, Status
from firmware_protocol.reference.board import OF_SENSORS, RECOVERABLE
from runtime.faults import RigFault, fault_name
from runtime.motion.recovery import DOUBTFUL, halt
from runtime.robot.robot import Robot, Tick
from runtime.sinks import LOG, Sink
from runtime.ui.html import Shown

OF_ENCODERS = ("stall", "frozen_encoder", *map(fault_name, OF_SENSORS))
LOST_STEPS = fault_name(Fault.LOST_STEPS)


@dataclass
class RunResult(Shown):
    """What a run did. It is kept up to date, so that it is right however the run ends."""

    fault: str | None = None
    error: str | None = None  # the fault's cause and remedy
    interrupted: bool = False
    seconds: float = 0.0  # since the first episode began
    rig_seconds: float = 0.0  # homing included
    episodes: int = 0
    resets: list[str] = field(default_factory=list)  # why each episode ended
    upright_s: float = 0.0  # for how long, at the end, the task's success terms had held
    ticks: int = 0
    missed_ticks: int = 0
    drift: str | None = None  # how the motion differs from that in training

    def record(self, fault: RigFault) -> None:
        self.fault, self.error = fault.name, str(fault)
        if fault.name in OF_ENCODERS:  # what they read proves nothing
            self.upright_s = 0.0

    def summary(self) -> str:
        return (
            f"Ran {self.seconds:.1f} s, on target for the last {self.upright_s:.1f} s. "
            f"Safety resets: {', '.join(self.resets) or 'none'}. Fault: {self.fault or 'none'}. "
            f"Missed ticks: {self.missed_ticks}."
        )


class Terminated(Exception):
    """An agent ends its episode. A reason earns a safety reset; with none, the run is over."""


class _TimeIsUp(Exception):
    pass


class Agent(ABC):
    """Whatever answers the board's ticks: a policy, or an excitation."""

    phase = "policy"
    mode: Mode | None = Mode.RUN  # None leaves the board disarmed, and only records the duties
    tolerated: Sequence[Fault] = DOUBTFUL  # these end an episode, and any other ends the run

    @abstractmethod
    def prepare(self) -> None:
        """All that is slow, or needs the operator, before the board is armed."""

    @abstractmethod
    def begin(self, tick: Tick) -> None:
        """The episode's first tick, which `act` is given next."""

    @abstractmethod
    def act(self, tick: Tick) -> Sequence[int]:
        """The duties, in thousandths. It may raise Terminated."""

    def after_reply(self, tick: Tick) -> bool:
        """Whether the rig is on target. The board has its answer, so nothing here delays it."""
        return False

    @abstractmethod
    def recover(self, reason: str) -> None:
        """Takes a rig that has been halted back to where an episode can start."""


class EpisodeRunner:
    """The robot must be homed. The caller disarms it afterwards."""

    def __init__(self, robot: Robot, sink: Sink = LOG, result: RunResult | None = None) -> None:
        self._robot, self._sink, self.result = robot, sink, result or RunResult()
        self._first_tick_s: float | None = None
        self.reason = ""  # why the last episode stopped

    def run(self, agent: Agent, seconds: float | None = None) -> None:
        """Raises RigFault on any fault that a safety reset may not clear."""
        with self.time_limit(seconds):
            while reason := self.play(agent):
                self._safety_reset(agent, reason)

    @contextmanager
    def time_limit(self, seconds: float | None) -> Iterator[None]:
        """Ends the block that long after the first episode began."""

        def check_time() -> None:
            if self._first_tick_s is not None:
                self.result.seconds = round(self._robot.tick.time_s - self._first_tick_s, 6)
                if seconds is not None and self.result.seconds >= seconds:
                    raise _TimeIsUp

        with suppress(_TimeIsUp), self._robot.after_each_read(check_time):
            yield

    def play(self, agent: Agent) -> str:
        """One episode, from where the rig stands. Returns why it stopped."""
        for _ in self.ticks(agent):
            pass
        return self.reason

    def ticks(self, agent: Agent) -> Iterator[Tick]:
        """As `play`, but it yields each tick before the agent is asked, and then sets `reason`."""
        self.reason = yield from self._play(agent)
        if self.reason == LOST_STEPS:
            self._robot.distrust_step_counts()

    def _play(self, agent: Agent) -> Generator[Tick, None, str]:
        robot, result = self._robot, self.result
        agent.prepare()
        tick = robot.arm(agent.mode, agent.tolerated) if agent.mode else robot.read()
        result.episodes += 1
        tick.phase = robot.phase = agent.phase
        tick.episode = robot.episode = robot.episode + 1
        if self._first_tick_s is None:
            self._first_tick_s = tick.time_s
        agent.begin(tick)
        off_target_s = tick.time_s
        while tick.state.status != Status.FAULT:
            yield tick
            try:
                robot.drive(agent.act(tick), pretend=not agent.mode)
            except Terminated as termination:
                return str(termination)
            if not agent.after_reply(tick):
                off_target_s = tick.time_s
            result.upright_s = round(tick.time_s - off_target_s, 6)
            result.ticks += 1
            answered, tick = tick.number, robot.read(agent.tolerated)
            result.missed_ticks += tick.number - answered - 1
        return fault_name(tick.state.fault)

    def _safety_reset(self, agent: Agent, reason: str) -> None:
        robot, result = self._robot, self.result
        result.upright_s = 0.0
        # Only the fault that has tripped is tolerated: an encoder that dies meanwhile ends the run.
        tolerated = (*RECOVERABLE, Fault(robot.tick.state.fault))
        halt(robot, check_encoders=bool(agent.mode), tolerate=tolerated)
        if not agent.mode:
            return
        # Whoever stands a rig up again has seen it fall, and has chosen to go on.
        if len(result.resets) >= robot.settings.safety.max_resets and not robot.settings.imu:
            raise RigFault("too_many_resets", reason)
        result.resets.append(reason)
        count, at_s = len(result.resets), result.seconds
        self._sink.on_message(f"Safety reset {count} at {at_s:.1f} s: {reason}")
        agent.recover(reason)
