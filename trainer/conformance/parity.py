"""One seed and one policy, through training and then through control loop, wire and board."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from firmware_protocol.messages import Status
from runtime.connection import started
from runtime.control.machine import Tick
from runtime.control.supervisor import Outcome, Supervisor
from runtime.faults import RigFault
from runtime.policy.file import Policy
from runtime.policy.signals import Flags
from runtime.rig import Rig
from sim.draws import Luck
from sim.episodes import Episodes, Step
from sim.virtual.port import VirtualPort
from sim.virtual.rig import VirtualRig

Trace = dict[int, tuple[list[int], list[int]]]  # by tick: the counts, and the duties in force


class Traces(NamedTuple):
    trained: Trace
    deployed: (
        Trace  # lacks the ticks that were lost, and those after a guard of the board's tripped
    )

    @property
    def first_difference(self) -> int | None:
        both = self.trained.keys() & self.deployed.keys()
        return min((t for t in both if self.trained[t] != self.deployed[t]), default=None)


def trace_both(rig: Rig, policy: Policy, seed: int, ticks: int) -> Traces:
    # Noise and sticky actions only harden training. A board has neither to give.
    plain = replace(rig.settings.randomise, noise_counts=(0, 0), sticky_action_share=(0, 0))
    rig = replace(rig, settings=replace(rig.settings, randomise=plain))
    episode = _Episode(rig, policy.task, seed)
    policy.reset()
    while len(episode.trace) < ticks:
        step = episode.step(policy.act(episode.observe()).reshape(1, -1).astype(np.float64))
        if step.terminated[0] or step.truncated[0]:
            break
    return Traces(episode.trace, _deploy(rig, policy, _Episode(rig, policy.task, seed), episode))


class _Episode(Episodes):
    """A single one, which keeps what happened in each tick."""

    def __init__(self, rig: Rig, task: str, seed: int) -> None:
        super().__init__(rig, task, 1, np.random.default_rng(seed))
        self.trace: Trace = {}
        self.lucks: list[Luck] = []
        self.wanted: list[list[float]] = []
        self.reset()

    def tick(self, live: Flags) -> Step:
        self.trace[len(self.trace)] = self.counts[0].tolist(), self.link.duties[0].tolist()
        self.wanted.append(self.goals.wanted[0].tolist())
        step = super().tick(live)
        self.lucks.append(self.luck)
        return step


class _ReplayedRig(VirtualRig):
    """Holds an episode's rig still until the policy's first tick, then deals it the same luck."""

    def __init__(self, rig: Rig, start: _Episode, lucks: list[Luck]) -> None:
        super().__init__(rig, plant=start.plant)
        self._lucks, self._period_ms = iter(lucks), rig.settings.board.period_ms
        self._first_ms: int | None = None
        self._luck: Luck | None = None
        self._state_lost = False

    def move(self) -> None:
        if self._first_ms is None and self.state and self.state.status == Status.ARMED:
            self._first_ms = self.now_ms
        if self._first_ms is None:
            return
        if (self.now_ms - self._first_ms) % self._period_ms == 0:
            self._state_lost = bool(self._luck and self._luck.state_lost[0])
            if luck := next(self._lucks, None):
                self.plant.push(luck.push * self.plant.inertia * (1000 / self._period_ms))
            self._luck = luck
        super().move()

    def read(self) -> bytes:
        data = super().read()
        return b"" if self._state_lost else data

    def write(self, data: bytes) -> None:
        if not (self._luck and self._luck.drive_lost[0]):
            super().write(data)


class _Nobody:
    """The rig starts where an operator would have left it."""

    def ask(self, request: str, **details: str | int) -> None:
        pass

    def done(self) -> bool:
        return True


def _deploy(rig: Rig, policy: Policy, start: _Episode, lived: _Episode) -> Trace:
    port, rate_hz = VirtualPort(_ReplayedRig(rig, start, lived.lucks)), rig.settings.board.rate_hz
    watched: list[Tick] = []

    def wanted(seconds: float) -> list[float]:
        return lived.wanted[round(seconds * rate_hz)]

    with started(rig, port, watched.append) as machine:
        # The training environment begins where homing ends, with its zero offset as the error.
        zeros = np.subtract(machine.tick.counts, start.counts[0])
        for joint, zero in enumerate(zeros.tolist()):
            machine.set_zero(joint, zero)
        supervisor = Supervisor(machine, policy, rig, _Nobody(), Outcome(), wanted)
        with suppress(RigFault), supervisor.time_limit(len(lived.trace) / rate_hz):
            supervisor.episode()
    seen = [tick for tick in watched if tick.command is not None]
    return {
        tick.number - seen[0].number: ((tick.counts - zeros).tolist(), list(tick.state.duties))
        for tick in seen
    }
