"""`poise ros`, from its options to a node that serves a rig."""

import os
import re
from contextlib import closing
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from runtime.control.episode import RunResult
from runtime.control.session import Session
from runtime.faults import RigFault
from runtime.link.ports import is_real, open_to_run, paced, rig_on
from runtime.policy.compatibility import refuse_virtual_policy
from runtime.policy.file import Policy
from runtime.rig import load_rig
from runtime.robot.operator import Operator
from runtime.ros.node import AnnouncedOperator, Node, Ros
from runtime.ros.server import Learned, RigServer
from runtime.sinks import Sink
from runtime.util import BadInput, one_line
from runtime.util.extras import needing_extra


def serve_rig(
    rig_name: str,
    *,
    policy_path: Path | None,
    task: str | None,
    port: str | None,
    name: str,
    network: bool,
    timeout: float | None,
    out: Path | None,
    minutes: float | None,
    uncalibrated: bool,
    sink: Sink,
    operator: Operator,
    confirm: bool,
) -> RunResult:
    rig, policy = rig_on(port, load_rig(rig_name)), Policy(policy_path) if policy_path else None
    if policy and is_real(port) and not uncalibrated:
        refuse_virtual_policy(policy)
    server, port = RigServer(rig, policy, task, timeout), paced(port)
    for warning in dict.fromkeys(server.warnings):
        sink.on_warning(warning)

    def connect() -> Session:
        nonlocal confirm
        session = Session(rig, open_to_run(port, rig, uncalibrated), node, operator, confirm)
        confirm = False  # the operator has agreed to whatever ROS asks for
        return session

    def learn() -> Learned:
        with needing_extra("Learning"):
            finetune = entry_points(group="poise.tools")["finetune"].load()
        # Nothing can be refitted without a policy to train again, or to an object that is not seen.
        algo = "sac" if server.task.grasp or not policy else None
        found = finetune(
            node, operator, run=policy_path, rig=rig_name, out=out, port=port, algo=algo,
            task=server.task_name, minutes=minutes, uncalibrated=uncalibrated,
        )  # fmt: skip
        if found.error == "Interrupted.":
            raise KeyboardInterrupt
        if found.fault:
            fault = RigFault(found.fault)
            fault.args = (found.error,)  # which names the culprit too
            raise fault
        summary = "\n".join(filter(None, [found.error, found.summary()]))
        return Learned(summary, found.policy if found.passed else None)

    with (
        closing(open_ros(name, network)) as ros,
        closing(Node(ros, server.exchange, rig.settings, sink, can_learn=bool(out))) as node,
    ):
        operator = AnnouncedOperator(operator, server.exchange, node)
        sink.on_message(f"Serving {rig.name} as the ROS node {name}, until Ctrl-C.")
        return server.serve(connect, learn)


def open_ros(name: str, network: bool) -> Ros:
    """The ROS that ROS_VERSION names, or else the newest that Python finds."""
    if not re.fullmatch(r"[A-Za-z]\w{0,99}", name, re.ASCII):
        raise BadInput("A node's --name is a letter, and then letters, digits and underscores.")
    version = os.environ.get("ROS_VERSION") or ("2" if find_spec("rclpy") else "1")
    try:
        if version == "1":
            kind = import_module("runtime.ros.ros1").Ros1
        else:
            kind = import_module("runtime.ros.ros2").Ros2
    except ImportError as error:
        raise BadInput(
            f"Python cannot import ROS ({one_line(error, 120)}).\nIt needs rclpy or rospy, with "
            "std_msgs, std_srvs and sensor_msgs. Source your ROS's setup file, or make Poise's "
            "virtual environment with --system-site-packages."
        ) from error
    return kind(name, network)
