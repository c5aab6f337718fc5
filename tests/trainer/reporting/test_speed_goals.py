import numpy as np
import pytest

from runtime import load_rig
from runtime.cli import main
from runtime.recording.reader import Recording
from trainer.reporting.performance import performances
from trainer.reporting.traces import traces_of


def test_a_balancer_follows_its_goals_and_its_recording_shows_both(tmp_path):
    out, log, rig = tmp_path / "run", tmp_path / "log.csv", load_rig("balancer")
    main(["design", "balancer", "--out", str(out)])
    flags = ["--port=virtual", "--yes", "--seconds=6", "--goal=speed=0.2", "--goal=turn=-1"]
    assert main(["run", str(out), "--rig=balancer", f"--log={log}", *flags]) == 0
    recorded = Recording(log)
    assert recorded.layout.goals == {"speed": "goal_speed_m_s", "turn": "goal_turn_rad_s"}
    traces = {trace.name: trace for trace in traces_of(recorded, rig.settings)}
    for name, unit, wanted in (("speed", "m/s", 0.2), ("turn", "rad/s", -1.0)):
        assert (traces[name].unit, traces[name].setpoint[-50]) == (unit, wanted)
        assert np.mean(traces[name].values[-150:-50]) == pytest.approx(wanted, rel=0.1)
    (performance,) = performances(recorded, rig)
    assert list(performance.rms_error) == ["pitch"]
