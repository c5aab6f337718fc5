"""A control function of the user's: what it is given, and the checks on what it gives back."""

import math
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime.faults import RigFault
from runtime.rig import Rig
from runtime.signals.observation import Observer
from runtime.signals.spec import spec_of
from runtime.task.functions import load_module
from runtime.util import BadInput, one_line, suggestion

_SOURCE = re.compile(r"(?P<file>.+\.py)(?::(?P<name>[^/\\]*))?", re.I | re.S)
_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib")), str(Path(__file__).parents[1]))


@dataclass(frozen=True)
class Reading:
    time_s: float  # by the board's clock
    positions: dict[str, float]  # metres or radians, of the joints that are homed
    counts: dict[str, int]  # since the board started
    speeds: dict[str, float] = field(default_factory=dict)  # the mean since the reading before
    goals: dict[str, float] = field(default_factory=dict)  # each setpoint, as it ramps


Function = Callable[[Reading], Any]


class ControlFunction:
    """A function, with the rig and the task that it plays. Its methods raise RigFault."""

    def __init__(self, function: Function, rig: Rig, task: str | None) -> None:
        self._function, self.task = function, rig.task_name(task)
        self.name: str = getattr(function, "__name__", type(function).__name__)
        self.settings, self._motors = rig.settings, rig.settings.motors
        # It gives the duty itself at every tick, so nothing that is there for learning applies.
        own = replace(rig.task(task), history=1, action_repeat=1, duty_levels=(), stepped=False)
        spec = spec_of(rig.settings, own)
        outputs = (replace(output, dead_band_duty=(0.0, 0.0)) for output in spec.outputs)
        self.spec = spec._replace(outputs=tuple(outputs))

    def reset(self) -> None:
        self._called(getattr(self._function, "reset", lambda: None))

    def duties(self, reading: Reading) -> list[int]:
        """In thousandths, in the rig's order."""
        given, motors = self._called(self._function, reading), self._motors
        values = self._by_motor(given)
        if len(values) != len(motors) or not all(isinstance(each, Real) for each in values):
            example = dict.fromkeys(motors, 0.2)
            raise self.fault(
                f"returned {one_line(Exception(repr(given)), 60)}, and must return a duty for "
                f"each motor, as in {example}"
            )
        duties = []
        for (name, motor), duty in zip(motors.items(), values, strict=True):
            if not abs(duty) < math.inf:
                raise RigFault(
                    "non_finite_action", name, f"{self.name} gave {duty}, which is no duty"
                )
            duties.append(round(FULL_DUTY * float(min(max(duty, -motor.max_duty), motor.max_duty))))
        return duties

    def fault(self, problem: str, frames: Iterable[traceback.FrameSummary] = ()) -> RigFault:
        """It names the last of the frames that is in the user's own code."""
        own = [frame for frame in frames if not frame.filename.startswith(_LIBRARIES)]
        where = f", at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else ""
        return RigFault("controller", detail=f"{self.name} {problem}{where}")

    def _by_motor(self, given: Any) -> list[Any]:
        if not isinstance(given, Mapping):
            return _flat(given)
        for name in (name for name in given if name not in self._motors):
            hint = suggestion(str(name), self._motors).removesuffix("?")
            raise self.fault(f"gave a duty for {name!r}, which is no motor; {hint}")
        return [value for name in self._motors for value in _flat(given.get(name, 0.0))]

    def _called(self, function: Callable[..., Any], *arguments: object) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            problem = f"raised {type(error).__name__}: {one_line(error, 120)}".removesuffix(": ")
            raise self.fault(problem, traceback.extract_tb(error.__traceback__)) from error


def _flat(given: Any) -> list[Any]:
    """The numbers of a number, a list or an array. Anything else comes back as it is."""
    if isinstance(given, Real):
        return [given]
    try:
        return np.asarray(given).ravel().tolist() or [given]
    except (TypeError, ValueError, RuntimeError):
        return [given]


class FunctionController:
    """One episode's worth of a function, as a `Controller` is of a network."""

    def __init__(self, function: ControlFunction, duties: Callable[[Reading], list[int]]) -> None:
        self._function, self._duties = function, duties
        self.observer = Observer(function.spec, function.settings)
        self._first: int | None = None
        self._idle = [0.0] * len(function.settings.motors)

    def follow(self, tick: int, counts: Sequence[int], goals: Sequence[float]) -> None:
        """Takes a tick that it need not answer."""
        if is_first := self._first is None:
            self._first = self._last = tick
        self.observer.catch_up(counts, tick - self._last, self._idle, goals)
        self._last = tick
        if is_first:  # so that upright reads 0, whichever way round the pole was raised
            pairs = zip(
                self._function.settings.joints.values(), self.observer.positions, strict=True
            )
            self._turns_rad = [0 if j.travel else math.tau * round(q / math.tau) for j, q in pairs]

    def __call__(
        self, tick: int, counts: Sequence[int], goals: Sequence[float], raw: Sequence[int]
    ) -> list[int]:
        """`counts` are taken from each joint's zero, and `raw` from the board's start."""
        self.follow(tick, counts, goals)
        settings, observer = self._function.settings, self.observer
        positions = map(float.__sub__, observer.positions, self._turns_rad)
        return self._duties(
            Reading(
                (tick - (self._first or 0)) / settings.board.rate_hz,
                dict(zip(settings.joints, positions, strict=True)),
                dict(zip(settings.joints, raw, strict=True)),
                dict(zip(settings.joints, observer.speeds, strict=True)),
                dict(zip(self._function.spec.task.goals, observer.goals, strict=True)),
            )
        )


def names_function(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and bool(_SOURCE.fullmatch(os.fspath(source)))


def load_function(source: str | os.PathLike[str]) -> Function:
    """From FILE.py:NAME. A class is made with no arguments."""
    match = _SOURCE.fullmatch(os.fspath(source))
    assert match
    path, name = Path(match["file"]), match["name"]
    if not name:
        raise BadInput(f"Name the function in {path} too, as in {path}:controller.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # it may import its neighbours, which must not hide ours
    known = {key: value for key, value in vars(load_module(path)).items() if callable(value)}
    if name not in known:
        raise BadInput(f"{path} has no function {name!r}; {suggestion(name, known)}")
    try:
        function = known[name]() if isinstance(known[name], type) else known[name]
    except Exception as error:
        raise BadInput(
            f"Cannot make a {name} with no arguments ({one_line(error, 120)}); "
            f"make one in {path}, and name that."
        ) from error
    if not callable(function):
        raise BadInput(f"A {name} cannot be called; give it a method __call__(self, reading).")
    return function
