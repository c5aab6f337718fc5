"""A ROS 1 node that carries the gripper's block to a goal, and then lets go of it."""

import json

import rospy
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger

GOAL_M, GRIP, EPISODES = 0.03, 0.26, 10  # it stops at the first episode that goes well


def call(service):
    rospy.wait_for_service(f"/poise/{service}", timeout=120)
    return rospy.ServiceProxy(f"/poise/{service}", Trigger)()


def observe():
    seen = json.loads(call("observe").message)
    return seen | dict(zip(seen["names"], seen["observation"], strict=True))


def drive(grip, until):
    """Sends a command for each observation, until that holds or the episode ends."""
    while (seen := observe())["state"] == "running" and not until(seen):
        push = 25 * seen["place.goal_error"] + 2.4 * seen["place.goal_speed"]
        push = max(-0.5, min(push, 0.5))
        command.publish(data=[push + grip, push - grip])
        rospy.sleep(0.01)
    return seen


rospy.init_node("learner")
goal = rospy.Publisher("/poise/goal", Float64MultiArray, queue_size=1, latch=True)
command = rospy.Publisher("/poise/command", Float64MultiArray, queue_size=1)

for _ in range(EPISODES):
    print("reset:", call("reset").message)  # it answers once the fingers have closed
    goal.publish(data=[GOAL_M])
    while observe()["goals"]["place"] != GOAL_M:
        rospy.sleep(0.01)
    call("start")
    seen = drive(GRIP, until=lambda seen: seen["on_target"] and seen["place.goal"] == GOAL_M)
    print(f"block at the goal: {seen['on_target']}, dropped: {call('dropped').success}")
    drive(-GRIP, until=lambda seen: False)
    print(f"fingers opened, dropped: {(dropped := call('dropped').success)}")
    if seen["on_target"] and dropped:
        break
