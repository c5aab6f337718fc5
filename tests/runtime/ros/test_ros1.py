"""A separate ROS process drives the virtual gripper, with Debian's rospy and rosmaster."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit
from xmlrpc.client import ServerProxy

import pytest

from benchmarks.harness.rigs import last_json

DEBIAN_PYTHON, DEBIAN_PACKAGES = "/usr/bin/python3", Path("/usr/lib/python3/dist-packages")
LEARNER = Path(__file__).parents[3] / "docs/examples/ros_learner.py"
# As --system-site-packages would, it puts Debian's packages after the environment's own.
WITH_ROS = f"import sys; sys.path.append({str(DEBIAN_PACKAGES)!r})"
POISE = [sys.executable, "-c", f"{WITH_ROS}; from runtime.cli import main; sys.exit(main())"]
LISTENER = """
import json, rospy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger
rospy.init_node("listener")
assert rospy.ServiceProxy("/poise/reset", Trigger)().success
joints = rospy.wait_for_message("/poise/joint_states", JointState, 120)
seen = rospy.wait_for_message("/poise/observation", Float64MultiArray, 120)
status = rospy.wait_for_message("/poise/status", String, 120)
print(json.dumps([joints.name, joints.position, seen.data, json.loads(status.data)]))
"""
LONGEST_S = 300


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, text=True, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=LONGEST_S)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def master_uri(monkeypatch, tmp_path):
    """Of a port on loopback, at which nothing listens yet."""
    if not all((DEBIAN_PACKAGES / name).exists() for name in ("rospy", "rosmaster", "std_srvs")):
        why = "run `sudo apt install python3-{rospy,rosmaster,sensor-msgs,std-srvs}`"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)
    with socket.create_server(("127.0.0.1", 0)) as free:
        uri = f"http://127.0.0.1:{free.getsockname()[1]}"
    variables = {"ROS_MASTER_URI": uri, "ROS_HOME": tmp_path, "ROS_IP": "127.0.0.1"}
    for name, value in (variables | {"ROS_VERSION": 1}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("ROS_HOSTNAME", raising=False)
    return uri


def wait_for_master(uri):
    for _ in range(10 * LONGEST_S):
        try:
            return ServerProxy(uri).getPid("/test")
        except ConnectionError:
            time.sleep(0.1)
    raise TimeoutError


def listening_addresses(pid):
    """As Linux writes them, in which 127.0.0.1 is 0100007F."""
    sockets = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # it has just been closed
            sockets.add(str(link.readlink()))
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines()[1:])
    return {r[1].partition(":")[0] for r in rows if r[3] == "0A" and f"socket:[{r[9]}]" in sockets}


def test_an_outside_learner_runs_the_grippers_whole_loop(master_uri):
    with ExitStack() as stack:
        master = [
            DEBIAN_PYTHON,
            "/usr/bin/rosmaster",
            "--core",
            "-p",
            str(urlsplit(master_uri).port),
        ]
        stack.enter_context(started(master))
        wait_for_master(master_uri)
        # A long timeout, as a busy machine may keep the learner waiting, which also tries again.
        flags = ["ros", "gripper", "--port", "virtual", "--timeout", "1", "--yes", "--json"]
        unbound = {name: value for name, value in os.environ.items() if name != "ROS_IP"}
        node = stack.enter_context(started(POISE + flags, stdout=subprocess.PIPE, env=unbound))

        assert output_of(DEBIAN_PYTHON, LEARNER).splitlines()[-3:] == [
            "reset: Ready.",
            "block at the goal: True, dropped: False",
            "fingers opened, dropped: True",
        ]
        names, positions, seen, status = json.loads(output_of(DEBIAN_PYTHON, "-c", LISTENER))
        assert names == ["left", "right"]
        assert 0.041 < positions[0] - positions[1] < 0.060  # closed on the block
        assert seen[0] == pytest.approx(positions[0], abs=0.003)
        assert status["goals"] == {"place": 0.03}
        assert listening_addresses(node.pid) == {"0100007F"}

        node.send_signal(signal.SIGINT)
        result = last_json(node.communicate(timeout=LONGEST_S)[0])
        assert (node.returncode, result["fault"], result["resets"][-1]) == (0, None, "drop")


def test_it_does_not_wait_for_a_master_that_is_not_there(master_uri):
    done = subprocess.run([*POISE, "ros", "gripper", "--port", "virtual"], capture_output=True)
    assert (done.returncode, b"No ROS master answers" in done.stderr) == (2, True)
