"""One seed and one policy, through training and then through control loop, wire and board."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from firmware_protocol.protocol.messages import ConfigureGuards, ConfigureSensor, Result, Status
from firmware_protocol.protocol.wiring import Wiring
from firmware_protocol.reference.board import Board
from runtime.control.agents import PolicyAgent
from runtime.control.episode import EpisodeRunner
from runtime.control.session import Session
from runtime.control.starts import EpisodeStart
from runtime.faults import RigFault
from runtime.policy.file import Policy
from runtime.rig import Rig, with_ranges
from runtime.util.arrays import Flags
from sim.envs.batch import RigBatchEnv, RigStep
from sim.physics.randomisation import Disturbance
from sim.virtual.port import VirtualPort
from sim.virtual.rig import VirtualRig

Trace = dict[int, tuple[list[int], list[int]]]  # by tick: the counts, and the duties in force


class Traces(NamedTuple):
    trained: Trace
    deployed: Trace  # lacks the ticks that were lost, and those after a board's guard tripped

    @property
    def first_difference(self) -> int | None:
        both = self.trained.keys() & self.deployed.keys()
        return min((t for t in both if self.trained[t] != self.deployed[t]), default=None)


def trace_both(rig: Rig, policy: Policy, seed: int, ticks: int) -> Traces:
    # Noise and sticky actions only harden training. A board has neither to give.
    rig = with_ranges(rig, noise_counts=(0, 0), sticky_action_share=(0, 0))
    episode = _Episode(rig, policy.task, seed)
    policy.reset()
    while len(episode.trace) < ticks:
        step = episode.step(policy.act(episode.observe()).reshape(1, -1).astype(np.float64))
        if step.terminated[0] or step.truncated[0]:
            break
    return Traces(episode.trace, _deploy(rig, policy, _Episode(rig, policy.task, seed), episode))


class _Episode(RigBatchEnv):
    """A single one, which keeps what happened in each tick."""

    def __init__(self, rig: Rig, task: str, seed: int) -> None:
        super().__init__(rig, task, 1, np.random.default_rng(seed))
        self.trace: Trace = {}
        self.disturbances: list[Disturbance] = []
        self.wanted: list[list[float]] = []
        self.plant.domain.sensor_noise_counts[:], self.estimated = 0, None
        self.reset()

    def tick(self, live: Flags) -> RigStep:
        self.trace[len(self.trace)] = self.counts[0].tolist(), self.link.duties[0].tolist()
        self.wanted.append(self.host.wanted[0].tolist())
        step = super().tick(live)
        self.disturbances.append(self.disturbance)
        return step


class _PlainBoard(Board):
    """Training has no dither, which is a guard's doing, and no trackers of absolute sensors.

    It runs the IMU's filter once a tick, so both are given the counts of perfect sensors.
    """

    def __init__(self, wiring: Wiring, boot: int) -> None:
        super().__init__(wiring, boot)
        self._trackers.clear()
        estimates, reckon = self._estimates, self._estimates.complete

        def complete(counts: list[int], imu: object, running: bool) -> None:
            reckon(reckoned := counts.copy(), None, running)
            for j in estimates.reckoned.values():
                counts[j] = reckoned[j]

        vars(estimates).update(complete=complete, faults=lambda counts, running: ())

    def _configure_sensor(self, sensor: ConfigureSensor) -> Result:
        return Result.OK

    def _configure_guards(self, config: ConfigureGuards) -> Result:
        return super()._configure_guards(replace(config, dithers=0))


class _ReplayedRig(VirtualRig):
    """Holds an episode's rig still until the policy's first tick, then replays its disturbances."""

    def __init__(self, rig: Rig, start: _Episode, disturbances: list[Disturbance]) -> None:
        super().__init__(rig, board=_PlainBoard, plant=start.plant)
        self.readings.clear()
        self.imu = None
        self._disturbances, self._period_ms = iter(disturbances), rig.settings.board.period_ms
        self._first_ms: int | None = None
        self._disturbance: Disturbance | None = None
        self._state_lost = False

    def move(self) -> None:
        if self._first_ms is None and self.state and self.state.status == Status.ARMED:
            self._first_ms = self.now_ms
        if self._first_ms is None:
            return
        if (self.now_ms - self._first_ms) % self._period_ms == 0:
            self._state_lost = bool(self._disturbance and self._disturbance.state_lost[0])
            if disturbance := next(self._disturbances, None):
                self.plant.push(disturbance.push * self.plant.inertia * (1000 / self._period_ms))
            self._disturbance = disturbance
        super().move()

    def read(self) -> bytes:
        data = super().read()
        return b"" if self._state_lost else data

    def write(self, data: bytes) -> None:
        if not (self._disturbance and self._disturbance.drive_lost[0]):
            super().write(data)


def _deploy(rig: Rig, policy: Policy, start: _Episode, played: _Episode) -> Trace:
    session = Session(rig, VirtualPort(_ReplayedRig(rig, start, played.disturbances)))
    runner, rate_hz = EpisodeRunner(session.robot), rig.settings.board.rate_hz

    def wanted() -> list[float]:
        return played.wanted[round(runner.result.seconds * rate_hz)]

    with session.connected() as robot, robot.tracing() as ticks:
        # The training environment begins where homing ends, with its zero offset as the error.
        zeros = np.subtract(robot.tick.counts, start.counts[0])
        for joint, zero in enumerate(zeros.tolist()):
            robot.set_zero(joint, zero)
        agent = PolicyAgent(robot, session.operator, policy, rig, wanted)
        agent.start = EpisodeStart(agent.start.task)  # it is where an operator would have left it
        with suppress(RigFault), runner.time_limit(len(played.trace) / rate_hz):
            runner.play(agent)
    seen = [tick for tick in ticks if tick.command is not None]
    return {
        tick.number - seen[0].number: ((tick.counts - zeros).tolist(), list(tick.state.duties))
        for tick in seen
    }
