from types import SimpleNamespace

import pytest

from sim.virtual import port
from sim.virtual.rig import VirtualRig


def test_a_paced_rig_does_not_race_after_its_port_lay_unread(cartpole, monkeypatch):
    slept_s = []
    clock = SimpleNamespace(perf_counter=lambda: sum(slept_s), sleep=slept_s.append)
    monkeypatch.setattr(port, "time", clock)
    paced = port.VirtualPort(VirtualRig(cartpole, 0), paced=True)
    clock.sleep(60.0)
    while paced.now_s() < 2.0:
        paced.read(wait=True)
    assert clock.perf_counter() == pytest.approx(62.0 - port.MOST_LAG_S, abs=0.05)
