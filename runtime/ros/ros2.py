"""A node of ROS 2, through the user's own rclpy."""

import os
import threading
from collections.abc import Callable, Sequence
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
LOCALHOST_ONLY = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_LOCALHOST_ONLY": "1"}
OTHER_HOSTS = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")


class Ros2:
    def __init__(self, name: str, network: bool) -> None:
        if not network:
            os.environ.update(LOCALHOST_ONLY)
            for variable in OTHER_HOSTS:
                os.environ.pop(variable, None)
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
