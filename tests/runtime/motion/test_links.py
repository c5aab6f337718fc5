"""Links that swing before they are homed, on the virtual rig."""

import numpy as np
import pytest

from runtime import load_rig
from runtime.control.session import Session
from runtime.motion import homing
from sim.virtual.port import VirtualPort
from sim.virtual.rig import VirtualRig


@pytest.mark.parametrize(("lower_rad", "asked"), [(2.7, []), (0.3, ["lower", "upper"])])
def test_a_hand_stops_links_that_tumble_before_a_motor_moves(monkeypatch, lower_rad, asked):
    port, requests = VirtualPort(VirtualRig(rig := load_rig("double_pendulum"))), []
    port.ask = lambda request, joint, **_: requests.append(joint)

    def first_move(robot, j):
        raise InterruptedError

    monkeypatch.setattr(homing, "home_between_ends", first_move)
    with Session(rig, port).connected() as robot:
        port.rig.plant.place(np.array([True]), np.array([[0, lower_rad, 0.3]]), np.zeros((1, 3)))
        robot.wait(0.05)
        with pytest.raises(InterruptedError):
            homing.home(robot, port)
    assert requests == asked
