"""A node of ROS 1, through the user's own rospy."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

import rosgraph
import rospy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger, TriggerResponse

from runtime.ros.exchange import Reply
from runtime.ros.node import JointStates
from runtime.util import BadInput

LOOPBACK = "127.0.0.1"


class Ros1:
    def __init__(self, name: str, network: bool) -> None:
        master = rosgraph.get_master_uri()
        if not network:
            if urlsplit(master).hostname not in ("localhost", LOOPBACK, "::1"):
                raise BadInput(
                    f"The ROS master, {master}, is not on loopback; add --network to use it."
                )
            os.environ["ROS_HOSTNAME"] = LOOPBACK  # rospy binds to the address that it announces
        if not rosgraph.is_master_online():  # rospy would wait for ever
            raise BadInput(f"No ROS master answers at {master}; start roscore or rosmaster.")
        rospy.init_node(name, argv=[], disable_signals=True, disable_rostime=True)
        options = {"queue_size": 1, "tcp_nodelay": True}
        self._joints = rospy.Publisher("~joint_states", JointState, **options)
        self._observation = rospy.Publisher("~observation", Float64MultiArray, **options)
        self._status = rospy.Publisher("~status", String, queue_size=10, latch=True)

    def publish_joints(self, states: JointStates) -> None:
        message = JointState(**states._asdict())
        message.header.stamp = rospy.Time.now()
        self._publish(self._joints, message)

    def publish_observation(self, observation: Sequence[float]) -> None:
        self._publish(self._observation, Float64MultiArray(data=observation))

    def publish_status(self, text: str) -> None:
        self._publish(self._status, String(data=text))

    def _publish(self, publisher: rospy.Publisher, message: object) -> None:
        with suppress(rospy.ROSException):  # it has been shut down
            publisher.publish(message)

    def subscribe(self, topic: str, take: Callable[[Sequence[float]], None]) -> None:
        options = {"queue_size": 1, "tcp_nodelay": True}
        rospy.Subscriber(f"~{topic}", Float64MultiArray, lambda it: take(it.data), **options)

    def serve(self, service: str, answer: Callable[[], Reply]) -> None:
        rospy.Service(f"~{service}", Trigger, lambda request: TriggerResponse(*answer()))

    def is_shut_down(self) -> bool:
        return rospy.is_shutdown()

    def close(self) -> None:
        rospy.signal_shutdown("Poise has ended")
