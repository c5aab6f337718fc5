"""A rig's topics and services, in words that ROS 1 and ROS 2 share."""

import json
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, get_args

from runtime.rig import Settings
from runtime.robot.operator import Operator
from runtime.robot.robot import Tick
from runtime.ros.exchange import Exchange, Job, Reply
from runtime.sinks import Sink
from runtime.ui.console import wording

STATUS_EVERY_S = 1.0
BACKLOG_TICKS = 10  # older ones are dropped, if ROS is slow to take them


class JointStates(NamedTuple):
    name: list[str]
    position: list[float]
    velocity: list[float]


class Ros(Protocol):
    """A node of one ROS or the other. Names are private to it, and calls come on its threads."""

    def publish_joints(self, states: JointStates) -> None: ...

    def publish_observation(self, observation: Sequence[float]) -> None: ...

    def publish_status(self, text: str) -> None:
        """A later subscriber still gets the last."""

    def subscribe(self, topic: str, take: Callable[[Sequence[float]], None]) -> None:
        """To a std_msgs/Float64MultiArray, of which only the newest matters."""

    def serve(self, service: str, answer: Callable[[], Reply]) -> None:
        """A std_srvs/Trigger. One that is slow to answer holds up no other."""

    def is_shut_down(self) -> bool: ...

    def close(self) -> None: ...


class Node(Sink):
    """It passes all on to `terminal` too. A thread of its own does the publishing."""

    def __init__(
        self, ros: Ros, exchange: Exchange, settings: Settings, terminal: Sink, can_learn: bool
    ) -> None:
        self._ros, self._exchange, self._settings, self._terminal = (
            ros,
            exchange,
            settings,
            terminal,
        )
        self._ticks = deque[tuple[Tick, list[float] | None]](maxlen=BACKLOG_TICKS)
        self._wake, self._is_over, self._can_learn = threading.Event(), False, can_learn
        exchange.on_change = self._wake.set
        ros.subscribe("goal", exchange.goal)
        ros.subscribe("command", exchange.command)
        ros.serve("observe", self._observe)
        ros.serve("dropped", self._dropped)
        for job in get_args(Job):
            ros.serve(job, partial(self._do, job))
        self._publisher = threading.Thread(target=self._keep_publishing, daemon=True)
        self._publisher.start()

    def close(self) -> None:
        """Publishes the last status."""
        self._is_over = True
        self._wake.set()
        self._publisher.join(STATUS_EVERY_S)

    def _do(self, job: Job) -> Reply:
        if job == "learn" and not self._can_learn:
            return Reply(False, "There is no folder to learn in; start `poise ros` with --out.")
        return self._exchange.request(job).result()

    def _observe(self) -> Reply:
        if (observation := self._exchange.observation) is None:
            return Reply(False, "There is no observation yet; call reset first.")
        names = [feature.name for feature in self._exchange.spec.features]
        seen = {"observation": observation, "names": names} | self._exchange.status()
        return Reply(True, json.dumps(seen))

    def _dropped(self) -> Reply:
        if not self._exchange.spec.task.grasp:
            return Reply(False, "This task has no object.")
        dropped = self._exchange.ended == "drop"
        return Reply(dropped, "The object was dropped." if dropped else "No drop was seen.")

    def on_tick(self, tick: Tick) -> None:
        is_live = self._exchange.state in ("ready", "running")
        self._ticks.append((tick, self._exchange.observation if is_live else None))
        self._wake.set()
        self._terminal.on_tick(tick)

    def wants_stop(self) -> bool:
        is_stopped = self._exchange.state == "learning" and bool(self._exchange.halt_reason)
        return is_stopped or self._ros.is_shut_down()

    def on_connect(self, settings: Settings) -> None:
        self._terminal.on_connect(settings)

    def on_disconnect(self) -> None:
        self._terminal.on_disconnect()

    def on_progress(self, values: Mapping[str, float]) -> None:
        if values and self.wants_stop():  # a refit moves no motor, and so never asks
            raise KeyboardInterrupt

    def on_message(self, text: str) -> None:
        self._terminal.on_message(text)
        if self._exchange.state == "learning":
            self._exchange.say(text)

    def _keep_publishing(self) -> None:
        status: dict[str, Any] = {}
        earlier, due_s, is_last = None, 0.0, False
        while not is_last:
            self._wake.wait(STATUS_EVERY_S)
            self._wake.clear()
            is_last = self._is_over
            while self._ticks:
                tick, observation = self._ticks.popleft()
                self._ros.publish_joints(self._joint_states(tick, earlier or tick))
                if observation:
                    self._ros.publish_observation(observation)
                earlier = tick
            if (now := self._exchange.status()) != status or time.monotonic() >= due_s:
                status, due_s = now, time.monotonic() + STATUS_EVERY_S
                self._ros.publish_status(json.dumps(status))

    def _joint_states(self, tick: Tick, earlier: Tick) -> JointStates:
        """Of those that are homed."""
        states, elapsed_s = JointStates([], [], []), tick.time_s - earlier.time_s
        for j, (name, joint) in enumerate(self._settings.joints.items()):
            if (position := tick.positions[j]) is not None:
                moved = (tick.counts[j] - earlier.counts[j]) / joint.counts_per_unit
                states.name.append(name)
                states.position.append(position)
                states.velocity.append(moved / elapsed_s if elapsed_s > 0 else 0.0)
        return states


class AnnouncedOperator:
    """The one at the terminal. ROS hears of each request, and its `stop` may cut the wait short."""

    def __init__(self, operator: Operator, exchange: Exchange, node: Node) -> None:
        self._operator, self._exchange, self._node, self._last = operator, exchange, node, ""

    def ask(self, request: str, **details: str | int) -> None:
        if self._exchange.state != "idle":
            self._exchange.say(wording(request, details))
        if request != self._last or self._operator.done():  # else a stop has left it open
            self._operator.ask(request, **details)
        self._last = request

    def done(self) -> bool:
        if self._node.wants_stop():
            raise KeyboardInterrupt
        return self._operator.done()
