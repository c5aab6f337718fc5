"""What a user may change during a run: its goals, its controller, and that one's gains."""

from collections.abc import Iterator
from typing import Any

from runtime.control.switching import SwitchingAgent
from runtime.task.setpoints import Setpoints
from runtime.util import BadInput


class RunControls:
    """Any thread may use it."""

    def __init__(self, setpoints: Setpoints, agent: SwitchingAgent) -> None:
        self._setpoints, self._agent = setpoints, agent

    def state(self) -> dict[str, Any]:
        setpoints, label = self._setpoints, self._agent.label
        goals = [
            {"name": name, "unit": unit, "range": setpoints.ranges[name]}
            | {"value": setpoints.values[name]}
            for name, unit in setpoints.units.items()
        ]
        own = self._agent.agents[label].gains
        gains = [
            {"name": name, "range": own.range(name), "value": own.values[name], "designed": usual}
            for name, usual in (own.designed.items() if own else ())
            if usual and own
        ]
        labels = list(self._agent.agents)
        return {"goals": goals, "gains": gains, "controllers": labels, "controller": label}

    def set(self, kind: str, name: str, value: float) -> None:
        """Raises BadInput, and changes nothing, if it is unsound."""
        agent = self._agent
        if kind == "goal":
            self._setpoints.set({name: value})
        elif kind == "gain" and (gains := agent.agents[agent.label].gains):
            gains.set(name, value)
        elif kind == "controller" and name in agent.agents:
            agent.wanted = name
        else:
            raise BadInput(f"This run has no {kind} {name[:40]!r}.")

    def changed_gains(self) -> Iterator[str]:
        """A sentence for each controller that was tuned, as no file keeps that."""
        for label, agent in self._agent.agents.items():
            if (gains := agent.gains) and gains.values != gains.designed:
                values = ", ".join(f"{name} {value:.4g}" for name, value in gains.values.items())
                yield f"The gains of {label} ended as: {values}. Its file is unchanged."
