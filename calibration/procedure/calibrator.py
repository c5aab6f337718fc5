"""A rig under calibration: the connection, and what has been measured so far."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from runtime.config import ConfigError
from runtime.control.session import Session
from runtime.faults import RigFault
from runtime.rig import Rig, Settings
from runtime.rig.calibration import Calibration

T = TypeVar("T")
CATCH_UP_S = 0.15  # an answer can overtake the states that show the move


class StepResult(NamedTuple):
    values: dict[str, Any]
    text: str


class Calibrator:
    """`rig` is as the user wrote it. The robot runs on that, overlaid with `calibration`."""

    def __init__(self, session: Session, rig: Rig, calibration: Calibration) -> None:
        self.session, self.robot = session, session.robot
        self.rig, self.calibration = rig, calibration
        self.warnings: list[str] = []
        self.results: dict[tuple[object, ...], Any] = {}
        self.rough_middles: dict[int, float] = {}  # counts midway between the ends that a hand met
        self.learn({})

    def learn(self, changes: dict[str, Any]) -> None:
        """Takes keys of calibration.json, and configures the board with them."""
        self.calibration, settings = self._with(changes)
        self.robot.configure(settings)
        self.robot.read()

    def learn_joint(self, j: int, **keys: object) -> None:
        self.learn({"joints": {self.robot.names[j]: keys}})

    def learn_sensor(self, j: int, **keys: object) -> None:
        self.learn_joint(j, encoder=keys)

    def learn_motor(self, m: int, **keys: object) -> None:
        self.learn({"motors": {list(self.rig.settings.motors)[m]: keys}})

    def with_motor(self, m: int, **keys: object) -> Settings:
        """The settings that `learn_motor` would lead to."""
        return self._with({"motors": {list(self.rig.settings.motors)[m]: keys}})[1]

    def _with(self, changes: dict[str, Any]) -> tuple[Calibration, Settings]:
        try:
            calibration = self.calibration.plus(changes)
            return calibration, calibration.over(self.rig.settings)
        except ConfigError as error:
            raise RigFault("calibration", detail=f"it measured {error}") from error

    def ask(self, request: str, j: int, **details: str | int) -> None:
        self.robot.ask(self.session.operator, request, joint=self.robot.names[j], **details)
        self.robot.wait(CATCH_UP_S)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self.session.sink.on_warning(message)


def once(measure: Callable[..., T]) -> Callable[..., T]:
    """Steps share moves. Each is made by the first step that needs it, and then remembered."""

    @functools.wraps(measure)
    def remembering(calibrator: Calibrator, *args: int) -> T:
        if (key := (measure, *args)) not in calibrator.results:
            calibrator.results[key] = measure(calibrator, *args)
        return calibrator.results[key]

    return remembering
