"""What passes between ROS's threads and the control loop. Neither ever waits for the other."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Literal, NamedTuple

from runtime.ros.agents import checked_command
from runtime.signals.spec import PolicySpec
from runtime.task.setpoints import Setpoints
from runtime.util import BadInput

State = Literal["idle", "resetting", "ready", "running", "stopping", "learning", "closed"]
Job = Literal["reset", "start", "stop", "learn"]
STOPPED, BAD_COMMAND = "stopped", "bad_command"
DURING: dict[Job, State] = {"reset": "resetting", "start": "running", "learn": "learning"}


class Reply(NamedTuple):
    """As std_srvs/Trigger has it."""

    success: bool
    message: str


class Request(NamedTuple):
    job: Job
    reply: "Future[Reply]"


class Exchange:
    """The first methods are for ROS's threads, and those from `take_request` on for the loop."""

    def __init__(self, spec: PolicySpec, setpoints: Setpoints, has_policy: bool) -> None:
        self.spec, self.setpoints, self.has_policy = spec, setpoints, has_policy
        self.state: State = "idle"
        self.episode, self.ended, self.message = 0, "", ""  # `ended` is why the last one did
        self.observation: list[float] | None = None
        self.on_target = False
        self.halt_reason = ""  # set while the loop should end what it is doing
        self.on_change: Callable[[], None] = lambda: None
        self._lock, self._requests = threading.RLock(), deque[Request]()
        self._commands = deque[list[float]](maxlen=1)

    def status(self) -> dict[str, Any]:
        with self._lock:
            return {
                "state": self.state, "episode": self.episode, "ended": self.ended or None,
                "on_target": self.on_target, "goals": dict(self.setpoints.values),
                "message": self.message,
            }  # fmt: skip

    def request(self, job: Job) -> "Future[Reply]":
        request = Request(job, Future())
        with self._lock:
            if refusal := self._refusal(job):
                request.reply.set_result(Reply(False, refusal))
                return request.reply
            if job == "stop":
                self._cancel("A stop came first.")
            if job == "stop" or self.state == "running":
                self.halt_reason = self.halt_reason or STOPPED
            self._requests.append(request)
        return request.reply

    def _refusal(self, job: Job) -> str:
        state = next((DURING[r.job] for r in self._requests if r.job in DURING), self.state)
        if self.state == "closed":
            return f"The node has ended. {self.message}"
        if job == "start" and (state != "ready" or self.halt_reason):
            return f"The rig is {state}, and not ready; call reset first, and wait for its reply."
        if job != "stop" and state in ("resetting", "learning"):
            return f"The rig is {state}; wait, or call stop."
        return ""

    def goal(self, values: Sequence[float]) -> None:
        """One that is refused changes nothing."""
        names = list(self.setpoints.units)
        try:
            if len(values) != len(names):
                wanted = self.setpoints.describe() or "none, as the task has no goals"
                raise BadInput(f"A goal of {len(values)} numbers is refused; give {wanted}.")
            self.setpoints.set(dict(zip(names, values, strict=True)))
        except BadInput as error:
            self.say(str(error))
        self.on_change()

    def command(self, values: Sequence[float]) -> None:
        """One that is refused ends the episode, as its sender has gone wrong."""
        with self._lock:
            if self.has_policy:
                self.say("Commands are ignored, as a policy drives; leave out --policy.")
            elif self.state == "running" and not self.halt_reason:
                try:
                    self._commands.append(checked_command(values, self.spec))
                except BadInput as error:
                    self.halt_reason = BAD_COMMAND
                    self.say(str(error))

    def take_request(self) -> Request | None:
        """Only while the motors are off. Its job counts as begun."""
        with self._lock:
            while self._requests and self._requests[0].job == "stop":
                self.enter("idle")
                self._requests.popleft().reply.set_result(Reply(True, "The motors are off."))
            self.halt_reason = ""
            if not self._requests:
                return None
            self._commands.clear()
            self.enter(DURING[self._requests[0].job])
            return self._requests.popleft()

    @property
    def has_command(self) -> bool:
        return bool(self._commands)

    def take_command(self) -> list[float] | None:
        return self._commands.popleft() if self._commands else None

    def enter(self, state: State) -> None:
        with self._lock:
            self.state = state
            if state == "closed":
                self._cancel(self._refusal("stop"))
        self.on_change()

    def say(self, message: str) -> None:
        if message != self.message:
            self.message = message
            self.on_change()

    def _cancel(self, why: str) -> None:
        """Every waiting request, but a stop that can still be served."""
        waiting, self._requests = self._requests, deque()
        for request in waiting:
            if request.job == "stop" and self.state != "closed":
                self._requests.append(request)
            else:
                request.reply.set_result(Reply(False, why))
