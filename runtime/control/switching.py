"""Several controllers of one task as one agent, which hands over between them while it runs."""

from collections.abc import Callable, Mapping, Sequence

from runtime.control.agents import TaskAgent
from runtime.control.episode import Agent
from runtime.robot.robot import Tick

FOLLOWING_TICKS = 5  # for which the next one watches, as a first tick shows it no speeds


class SwitchingAgent(Agent):
    """The first of them begins. Any thread may set `wanted` to the label of another."""

    def __init__(self, agents: Mapping[str, TaskAgent], say: Callable[[str], None]) -> None:
        self.agents, self._say = agents, say
        self.label = self.wanted = self._next = next(iter(agents))
        self._agent, self._followed = agents[self.label], 0
        self.phase, self.mode = self._agent.phase, self._agent.mode

    def prepare(self) -> None:
        self._switch_to(self.wanted)
        self._agent.prepare()

    def begin(self, tick: Tick) -> None:
        self._agent.begin(tick)

    def act(self, tick: Tick) -> Sequence[int]:
        return self._agent.act(tick)

    def after_reply(self, tick: Tick) -> bool:
        on_target = self._agent.after_reply(tick)
        if (wanted := self.wanted) != self._next:
            self._next, self._followed = wanted, 0
        if wanted != self.label:
            self.agents[wanted].follow(self._agent, tick, afresh=not self._followed)
            self._followed += 1
            if self._followed == FOLLOWING_TICKS:
                self._switch_to(wanted)
                self._say(f"{wanted} took over, at a time_s of {tick.time_s:.2f}.")
        return on_target

    def recover(self, reason: str) -> None:
        self._agent.recover(reason)

    def _switch_to(self, label: str) -> None:
        self.label = self._next = label
        self._agent, self._followed = self.agents[label], 0
