import numpy as np
import pytest

from runtime.recording.reader import Recording
from runtime.recording.writer import RecordingWriter
from trainer.reporting.performance import performances


def test_the_figures_of_a_known_motion(tmp_path, cartpole):
    """It is up at 2 s, and answers a step at 10 s as a second-order system does."""
    time_s, damping, rate_per_s = np.arange(900) / 50, 0.3, 5.0
    since_s, ringing = np.maximum(time_s - 10, 0), np.sqrt(1 - damping**2)
    decay = np.exp(-damping * rate_per_s * since_s) / ringing
    answer = 1 - decay * np.sin(ringing * rate_per_s * since_s + np.arccos(damping))
    cart_m, pole_rad = (
        0.1 * answer + 0.003 * (time_s < 10),
        np.where(time_s < 2, 3, 2 * np.pi + 0.01),
    )
    duties = 0.1 * (-1.0) ** np.arange(900)
    RecordingWriter(log := tmp_path / "run.csv", cartpole.settings, {"cart": "m"}).close()
    with log.open("a") as file:
        for k, (t, *joints, duty) in enumerate(zip(time_s, cart_m, pole_rad, duties, strict=True)):
            cells = [t, k, "policy", 1, *joints, 0, 0, duty, duty, 0.1 * (t >= 10)]
            print(*cells, 3, "armed", "", 2, 1, sep=",", file=file)

    (found,) = performances(Recording(log), cartpole)
    assert (found.success, found.swing_up_s) == (True, 2)
    assert found.overshoot == pytest.approx(np.exp(-np.pi * damping / ringing), abs=0.005)
    assert found.settling_s == pytest.approx(since_s[np.abs(answer - 1) > 0.1].max(), abs=0.03)
    assert found.rms_error == pytest.approx({"cart": 0.003, "pole": 0.01}, rel=0.01)
    assert (found.effort, found.smoothness) == pytest.approx((0.1, 0.2))
    (brief,) = performances(Recording(log), cartpole, until_s=3)
    assert (brief.success, brief.swing_up_s, brief.effort) == (None, None, None)
