"""Counts in, duties out: a network between its observer and its action map."""

from collections.abc import Callable, Sequence
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.policy.network import BoundNetwork, Network
from runtime.rig import Settings
from runtime.signals.actions import ActionDecoder, actions_for, duty_of
from runtime.signals.observation import Observer
from runtime.signals.probe import LivenessProbe
from runtime.signals.spec import PolicySpec

Explore = Callable[[list[float]], list[float]]  # varies the actions of one step, by motor


class Controller:
    """One episode's worth of control. Counts and duties are in the order of `settings`."""

    def __init__(
        self,
        network: Network,
        spec: PolicySpec,
        settings: Settings,
        explore: Explore | None = None,
        gain_changes: NDArray[Any] | None = None,
    ) -> None:
        self._explore, self._repeat = explore, spec.task.action_repeat
        self._network = BoundNetwork(network, len(spec.features), len(spec.outputs), gain_changes)
        self._order, spec = spec.order_for(settings), spec.reordered(settings)
        self.observer = Observer(spec, settings)
        self.probe = LivenessProbe(settings)
        self._decoder, self._outputs = ActionDecoder(spec), spec.outputs
        self._actions = self._decoder.actions
        self.bias: Sequence[float] = ()  # added to the observation, which moves what it aims at
        self._first: int | None = None
        self._age = -1  # of the episode, in ticks, at the last call

    def __call__(self, tick: int, counts: Sequence[int], goals: Sequence[float] = ()) -> list[int]:
        """Raises ValueError if the network's answer is not an action for each motor."""
        if self._first is None:
            self._first = tick
        age = tick - self._first
        due, late = age // self._repeat > self._age // self._repeat, age % self._repeat
        if due and late:  # that step's own state was lost, so it goes by the one before
            self._decide()
        ticks, self._age = age - self._age if age else 0, age
        self.observer.catch_up(counts, ticks, self._actions, goals)
        self.probe.update(counts, ticks)
        if due and not late:
            self._decide()
        self._actions = self.probe.override(self._decoder.actions)
        return list(map(duty_of, self._outputs, self._actions))

    def assume(self, duties: Sequence[int]) -> None:
        """Takes these for its answer to the last tick, which another controller gave."""
        shares = actions_for(self._outputs, np.divide(duties, FULL_DUTY))
        self._actions = shares.diagonal().tolist()

    def _decide(self) -> None:
        observation = self.observer.observe()
        try:
            given = self._network([*map(add, observation, self.bias)] if self.bias else observation)
        except Exception as error:
            raise ValueError(str(error)) from error
        actions = [given[output] for output in self._order]
        if self._explore:
            actions = list(map(float, self._explore(actions)))
            if len(actions) != len(given):
                raise ValueError("exploring did not give an action for each motor")
        self._decoder.choose(actions)
