import pytest

from benchmarks.harness.rigs import run_policy, virtual_port
from calibration.measurements.slips import has_slipped
from runtime import Policy, load_rig
from runtime.recording.reader import Recording


@pytest.mark.parametrize("weak_ms", [0, 60])
def test_a_slip_too_brief_to_end_a_run_shows_in_its_recording(tmp_path, policies, weak_ms):
    rig, log = load_rig("stepper_furuta"), tmp_path / "trial.csv"
    virtual = (port := virtual_port(rig, "seed=1,lose=0.01")).rig
    step, strengths = virtual.step, virtual.plant.domain.motor_strength_scale

    def weakly():
        since_ms = virtual.now_ms - (virtual.armed_at_ms or virtual.now_ms)
        strengths[:] = 0.01 if 800 < since_ms <= 800 + weak_ms else 1
        step()

    virtual.step = weakly
    result = run_policy(Policy(policies / "stepper/policy.onnx"), rig, port, seconds=3, log=log)
    assert has_slipped(rig.settings, Recording(log)) == bool(weak_ms)
    assert not result.resets
