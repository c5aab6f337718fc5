"""Counts in, duties out: a network between its observer and its action map."""

from collections.abc import Callable, Sequence

import numpy as np

from runtime.policy.interface import Interface
from runtime.policy.network import Network
from runtime.policy.prod import Prod
from runtime.policy.signals import ActionMap, Chooser, Observer
from runtime.rig.schema import Settings

Explore = Callable[[list[float]], list[float]]  # varies the actions of one turn, by motor


class Controller:
    """One episode's worth of control. Counts and duties are in the order of `settings`."""

    def __init__(
        self,
        network: Network,
        interface: Interface,
        settings: Settings,
        explore: Explore | None = None,
    ) -> None:
        self._explore = explore
        self._network, self._repeat = network, interface.task.action_repeat
        self._order, interface = interface.order_for(settings), interface.reordered(settings)
        self.observer, self.prod = Observer(interface, settings), Prod(settings)
        self._chooser, self._action_map = Chooser(interface), ActionMap(interface.outputs)
        self._actions = self._chooser.actions
        self._first: int | None = None
        self._age = -1  # of the episode, in ticks, at the last call
        network.reset()

    def __call__(self, tick: int, counts: Sequence[int], goals: Sequence[float] = ()) -> list[int]:
        """Raises ValueError if the network's answer is not an action for each motor."""
        row = np.array([counts])
        if self._first is None:
            self._first = tick
        age = tick - self._first
        its_turn, late = age // self._repeat > self._age // self._repeat, age % self._repeat
        if its_turn and late:  # that turn's own state was lost, so it goes by the one before
            self._decide()
        ticks, self._age = age - self._age if age else 0, age
        self.observer.catch_up(row, ticks, self._actions, goals)
        if ticks:
            self.prod.update(row, np.array([ticks]))
        else:
            self.prod.reset(row)
        if its_turn and not late:
            self._decide()
        self._actions = self.prod.override(self._chooser.actions).copy()
        return self._action_map(self._actions)[0].tolist()

    def _decide(self) -> None:
        try:
            given = self._network(self.observer.observe()).reshape(self._actions.shape)
        except Exception as error:
            raise ValueError(str(error)) from error
        actions = given[0, self._order].tolist()
        self._chooser.choose(
            np.array([self._explore(actions) if self._explore else actions], float)
        )
