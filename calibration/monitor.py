"""Live readings of a rig, and jogging in the board's creep mode."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.messages import ESTOP_BIT, NO_REPLY, Fault, Mode, Status
from runtime.control.session import Session
from runtime.faults import fault_name, status_name
from runtime.link.ports import open_port, paced, rig_on
from runtime.rig.board_setup import motor_configs
from runtime.rig.loader import load_layers
from runtime.robot.robot import Robot, Tick
from runtime.sinks import LOG, Sink
from runtime.util import BadInput

ANY_FAULT = tuple(Fault)
JOG_S = 0.25  # for each key press; a held key repeats sooner
DUTY_STEP = 0.05
SPEED_S, HEALTH_S = 0.1, 2.0  # what each is averaged over
LINK = "{reply_ms} ms, at worst {worst_reply_ms}; {lost_share:.0%} lost; {bad_frames} bad frames"
KEYS = "Left/right (a/d) jog, up/down (w/s) duty, m motor, space stop, c clear, q quit"

Snapshot = dict[str, Any]


class Monitor:
    """Positions count from where each joint stood on connecting, as nothing is homed."""

    def __init__(
        self, robot: Robot, confirmed: bool, trust_board: Callable[[], None] = lambda: None
    ) -> None:
        self._robot, self._confirmed, self._trust_board = robot, confirmed, trust_board
        self._rate_hz = robot.settings.board.rate_hz
        self._first = robot.tick
        self._ticks = deque([robot.tick], maxlen=round(HEALTH_S * self._rate_hz))
        self._motor, self._jog_duty, self._direction, self._jog_until_s = 0, 0.2, 0, 0.0
        self._asking = False
        self._bad_frames, self._encoder_errors = 0, [0] * len(robot.joints)
        self.done = False

    def step(self, keys: str) -> None:
        """One tick."""
        robot = self._robot
        for key in keys:
            self._press(key)
        jogging = robot.tick.time_s < self._jog_until_s and not self.done
        status = robot.tick.state.status
        if jogging and status == Status.DISARMED:
            self._trust_board()
            robot.arm(Mode.CREEP, ANY_FAULT)
        elif not jogging and status == Status.ARMED:
            robot.disarm()
        # When disarmed too, for the board to time.
        robot.drive_motor(self._motor, jogging * self._direction * self._jog_duty)
        self._note(robot.read(ANY_FAULT))

    def _press(self, key: str) -> None:
        robot, asked, self._asking = self._robot, self._asking, False
        self._confirmed |= asked and key == "y"
        if key in "ad" and not self._confirmed:
            self._asking = True
        elif key in "ad":
            self._direction = 1 if key == "d" else -1
            self._jog_until_s = robot.tick.time_s + JOG_S
        elif key in "ws":
            most = motor_configs(robot.settings)[self._motor].creep_duty / FULL_DUTY
            wanted = self._jog_duty + (DUTY_STEP if key == "w" else -DUTY_STEP)
            self._jog_duty = min(max(wanted, DUTY_STEP), most)
        else:
            self._jog_until_s = 0.0
            self._motor = (self._motor + (key == "m")) % len(robot.motors)
            self.done |= key == "q"
            if key == "c":
                robot.clear(ANY_FAULT)

    def _note(self, tick: Tick) -> None:
        last, state = self._ticks[-1].state, tick.state
        self._bad_frames += (state.bad_frames - last.bad_frames) & 0xFF
        for j, errors in enumerate(state.encoder_errors):
            self._encoder_errors[j] += (errors - last.encoder_errors[j]) & 0xFF
        self._ticks.append(tick)

    def snapshot(self) -> Snapshot:
        robot, ticks = self._robot, self._ticks
        tick, state = ticks[-1], ticks[-1].state
        earlier = ticks[max(0, len(ticks) - 1 - math.ceil(SPEED_S * self._rate_hz))]
        joints = {}
        for j, (name, joint) in enumerate(robot.settings.joints.items()):
            counts = tick.counts[j] - self._first.counts[j]
            moved = tick.counts[j] - earlier.counts[j]
            speed = moved / joint.counts_per_unit / (tick.time_s - earlier.time_s or 1)
            joints[name] = {
                "counts": counts,
                f"position_{joint.unit}": round(counts / joint.counts_per_unit, 5),
                f"speed_{joint.unit}_s": round(speed, 4),
                "switches": [end for d, end in ((-1, "min"), (1, "max")) if tick.pressed(j, d)],
                "encoder_errors": self._encoder_errors[j],
            }
        replies_ms = [t.state.reply_ms for t in ticks if t.state.reply_ms != NO_REPLY]
        duties = zip(robot.settings.motors, state.duties, strict=True)
        return {
            "time_s": round(tick.time_s, 3),
            "status": status_name(state.status),
            "fault": fault_name(state.fault) if state.fault else None,
            "advice": str(robot.fault_of(state)) if state.fault else None,
            "estop_open": bool(state.inputs & ESTOP_BIT),
            "joints": joints,
            "duties": {name: duty / FULL_DUTY for name, duty in duties},
            "jog": {"motor": list(robot.settings.motors)[self._motor], "duty": self._jog_duty},
            "asking": self._asking,
            "link": {
                "reply_ms": sorted(replies_ms)[len(replies_ms) // 2] if replies_ms else None,
                "worst_reply_ms": max(replies_ms, default=None),
                "lost_share": round(1 - len(replies_ms) / (tick.number - ticks[0].number + 1), 2),
                "bad_frames": self._bad_frames,
            },
        }


def describe(snapshot: Snapshot) -> list[str]:
    lines, jog = [], snapshot["jog"]
    for name, joint in snapshot["joints"].items():
        if "position_m" in joint:
            motion = f"{joint['position_m']:+8.4f} m   {joint['speed_m_s']:+7.3f} m/s  "
        else:
            degrees = math.degrees(joint["position_rad"])
            motion = f"{degrees:+8.1f} deg {joint['speed_rad_s']:+7.2f} rad/s"
        switches = "".join(f"  {end} switch" for end in joint["switches"])
        errors = f"{joint['encoder_errors']} errors"
        lines.append(f"{name:8}{motion} {joint['counts']:+8d} counts  {errors}{switches}")
    for name, duty in snapshot["duties"].items():
        remark = f"  (jogs at {jog['duty']:.2f})" if name == jog["motor"] else ""
        lines.append(f"{name:8}{duty:+8.2f} duty{remark}")
    lines.append(f"{'link':8}{LINK.format_map(snapshot['link'])}")
    estop = ", e-stop open" if snapshot["estop_open"] else ""
    lines.append(f"{'board':8}{snapshot['status']}{estop}")
    question = "The motor will move. Stand clear, then press y." if snapshot["asking"] else KEYS
    return [*lines, snapshot["advice"] or "", question]


def monitor(
    rig_name: str,
    port: str | None,
    seconds: float | None,
    confirm: bool,
    keys: Callable[[], str],
    show: Callable[[Snapshot], None],
    sink: Sink = LOG,
) -> Snapshot:
    if seconds is not None and not seconds > 0:
        raise BadInput("--seconds must be more than 0; leave it out to watch until q or Ctrl-C.")
    rig = rig_on(port, load_layers(rig_name, calibration=True, identification=False))
    session = Session(rig, open_port(paced(port), rig), sink)
    with session.connected(ANY_FAULT) as robot:
        return watch(
            Monitor(robot, not confirm, session.trust_board), keys, show, seconds or math.inf
        )


def watch(
    monitor: Monitor, keys: Callable[[], str], show: Callable[[Snapshot], None], seconds: float
) -> Snapshot:
    """Until `q`, Ctrl-C or the time is up. Returns the last snapshot."""
    snapshot = monitor.snapshot()
    end_s = snapshot["time_s"] + seconds
    try:
        while not monitor.done and snapshot["time_s"] < end_s:
            monitor.step(keys())
            show(snapshot := monitor.snapshot())
    except KeyboardInterrupt:
        pass
    return snapshot
