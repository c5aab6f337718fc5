"""Where a command reports as it goes. What it found, it returns."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from runtime.rig import Settings
from runtime.robot.robot import Tick
from runtime.util.arrays import Floats


class Controls(Protocol):
    """What a user may change during a run, from any thread."""

    def state(self) -> dict[str, Any]: ...

    def set(self, kind: str, name: str, value: float) -> None: ...


class Prediction(NamedTuple):
    """A fitted model's, of one joint. The arrays are (windows, samples)."""

    joint: str
    unit: str
    time_s: Floats
    measured: Floats
    predicted: Floats


class Preview(NamedTuple):
    """One simulated episode of a policy that is being trained, with a row for each step."""

    steps: int  # of training so far
    time_s: Floats
    positions: Floats
    duties: Floats


class Sink:
    """Ignores everything. No method may block, since the control loop calls them between ticks."""

    def on_connect(self, settings: Settings) -> None:
        """A board is about to be greeted, and its ticks follow."""

    def on_tick(self, tick: Tick) -> None:
        """Each one in order, after its reply has gone."""

    def on_disconnect(self) -> None:
        """The motors are off, and no more ticks follow."""

    def on_progress(self, values: Mapping[str, float]) -> None:
        """The figures of a long computation so far, such as a row of a learning curve."""

    def on_stage(self, stage: str) -> None:
        """A bringup has begun this stage."""

    def on_fit(self, verdict: str, predictions: list[Prediction]) -> None:
        """A model has been fitted, and tested on held-out motion."""

    def on_preview(self, play: Callable[[], Preview]) -> None:
        """Training offers an episode of its policy, which costs time only if it is played."""

    def on_controls(self, controls: Controls) -> None:
        """A run is about to begin, and takes changes through these."""

    def wants_stop(self) -> bool:
        """Asked before each duty is sent. True ends the command as Ctrl-C does."""
        return False

    def on_message(self, text: str) -> None:
        """A line for the user."""

    def on_warning(self, text: str) -> None:
        self.on_message(f"Warning: {text}")


class LogSink(Sink):
    """For callers in Python, who see the warnings unless they have set up `logging` otherwise."""

    def on_message(self, text: str) -> None:
        logging.getLogger(__name__).info(text)

    def on_warning(self, text: str) -> None:
        logging.getLogger(__name__).warning("Warning: %s", text)


LOG = LogSink()
