"""A node of ROS 2, through the user's own rclpy."""

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import rclpy
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import MultiThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger

from runtime.ros.exchange import Reply
from runtime.ros.node import JointStates

THREADS, CLOSE_S = 8, 2.0
FAST_DDS_PROFILE = Path(__file__).with_name("loopback.xml")


def _keep_to_loopback() -> None:
    for variable in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY"):
        os.environ.pop(variable, None)
    is_fast_dds = rclpy.get_rmw_implementation_identifier().startswith("rmw_fastrtps")
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT" if is_fast_dds else "LOCALHOST"
    for name in ("FASTRTPS", "FASTDDS"):  # before its version 3, and since
        os.environ[f"{name}_DEFAULT_PROFILES_FILE"] = str(FAST_DDS_PROFILE)


class Ros2:
    def __init__(self, name: str, network: bool) -> None:
        if not network:
            _keep_to_loopback()
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._node = node = rclpy.create_node(name, start_parameter_services=False)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._joints = node.create_publisher(JointState, "~/joint_states", 1)
        self._observation = node.create_publisher(Float64MultiArray, "~/observation", 1)
        self._status = node.create_publisher(String, "~/status", latched)
        self._services, self._executor = ReentrantCallbackGroup(), MultiThreadedExecutor(THREADS)
        self._executor.add_node(node)
        self._spinner = threading.Thread(target=self._executor.spin, daemon=True)
        self._spinner.start()

    def publish_joints(self, states: JointStates) -> None:
        message = JointState(**states._asdict())
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._joints.publish(message)

    def publish_observation(self, observation: Sequence[float]) -> None:
        self._observation.publish(Float64MultiArray(data=observation))

    def publish_status(self, text: str) -> None:
        self._status.publish(String(data=text))

    def subscribe(self, topic: str, take: Callable[[Sequence[float]], None]) -> None:
        any_publisher = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._node.create_subscription(
            Float64MultiArray, f"~/{topic}", lambda it: take(it.data), any_publisher
        )

    def serve(self, service: str, answer: Callable[[], Reply]) -> None:
        def respond(request: Any, response: Any) -> Any:
            response.success, response.message = answer()
            return response

        self._node.create_service(Trigger, f"~/{service}", respond, callback_group=self._services)

    def is_shut_down(self) -> bool:
        return not self._spinner.is_alive()

    def close(self) -> None:
        self._executor.shutdown(CLOSE_S)
        self._spinner.join(CLOSE_S)
        self._node.destroy_node()
        rclpy.shutdown()
