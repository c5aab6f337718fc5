from runtime import load_rig
from runtime.control.session import Session
from runtime.recording.reader import Recording
from runtime.sinks import Sink
from sim.virtual.port import open_virtual
from trainer.finetuning.collector import RealRigCollector


def test_a_balancer_is_kept_up_while_its_random_motion_is_recorded(tmp_path):
    rig, log = load_rig("balancer"), tmp_path / "log.csv"
    with (session := Session(rig, open_virtual(rig, ""), Sink())).connected():
        collector = RealRigCollector(rig, "drive", session)
        with collector.attended():
            collector.excite(log, 3)
    recorded = Recording(log)
    pitches_rad = recorded["pitch_rad"][recorded.is_driven()]
    assert len(pitches_rad) >= 300
    assert 0.01 < abs(pitches_rad).max() < 0.4
