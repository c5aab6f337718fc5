"""Every sample in tests/stored is opened by Poise, so a new kind of file needs an opener here."""

import shutil

import pytest

from benchmarks.harness.emulator.chip import flash_of
from benchmarks.harness.rigs import rig_folder
from runtime import Policy, load_rig
from runtime.recording.reader import Recording
from tests.released.results import COMMAND_LINES, TESTS, printed
from tests.trainer.brief import BRIEF
from trainer.reporting.curves import read_curves
from trainer.training.checkpoint import Checkpoint

STORED = TESTS / "stored"
SAMPLES = sorted(
    path.relative_to(TESTS).as_posix()
    for path in STORED.rglob("*")
    if path.is_file() and path.suffix not in (".py", ".pyc")
)


def open_policy(path, folder):
    assert Policy(path).task


def open_rig(path, folder):
    rig = load_rig(path.parent)
    assert rig.calibrated
    assert rig.identified


def open_checkpoint(path, folder):
    assert Checkpoint(path).progress.steps > 0


def open_progress(path, folder):
    assert len(read_curves(path)["steps"]) == len(path.read_text().splitlines()) - 1


def open_recording(path, folder):
    assert Recording(path).period_s == pytest.approx(0.02)


def open_firmware(path, folder):
    """The sample of a version of the protocol. The AVR's tests run it with today's host."""
    assert len(flash_of(path.read_text())) > 5000


def open_settings(path, folder):
    (result,) = printed(COMMAND_LINES["train on Gymnasium"], folder)
    assert result["steps"] == 96


def open_fine_tuning(path, folder):
    """It has read all that it holds by the time that it meets the emergency stop."""
    (result,) = printed(COMMAND_LINES["finetune"], folder)
    assert result["fault"] == "estop"
    assert result["rig_seconds"] == 16


def open_learner(path, folder):
    """It is the learner of that fine-tuning, in a later format."""
    shutil.copy(path, folder / "stored/3/tuned")
    open_fine_tuning(path, folder)


def open_bringup(path, folder):
    """It gets as far as the checkpoint only if each of the journal's digests still holds."""
    path.with_name("checkpoint.pt").write_text("damaged")
    (result,) = printed("bringup stored/1/rig --out stored/1/run --port virtual:estop", folder)
    assert "is no checkpoint" in result["error"]


def open_virtual_bringup(path, folder):
    path.with_name("checkpoint.pt").write_text("damaged")
    (result,) = printed("bringup stored/4/rig --out stored/4/run --port virtual:estop", folder)
    assert "is no checkpoint" in result["error"]


def open_trial(path, folder):
    """It misses the trial's policy only if the digest of the rig and its task still holds."""
    rig_folder(folder / "rig", BRIEF)
    (folder / "sweep/trials/001").mkdir(parents=True)
    shutil.copy(path, folder / "sweep/trials/001")
    (result,) = printed("sweep rig --out sweep", folder)
    assert "has changed since it was ranked" in result["error"]


OPENERS = {
    "*.onnx": open_policy,
    "uno.hex": open_firmware,
    "rig/calibration.json": open_rig,
    "rig/identified.json": open_rig,
    "rig/model.xml": open_rig,
    "rig/rig.toml": open_rig,
    "checkpoint.pt": open_checkpoint,
    "progress.csv": open_progress,
    "excitation.csv": open_recording,
    "recordings/*.csv": open_recording,
    "1/run/bringup.json": open_bringup,
    "4/run/bringup.json": open_virtual_bringup,
    "2/settings.toml": open_settings,
    "3/tuned/finetune.json": open_fine_tuning,
    "3/tuned/learner.pt": open_fine_tuning,
    "8/learner.pt": open_learner,
    "3/trial.json": open_trial,
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_opens(tmp_path, sample):
    shutil.copytree(STORED, tmp_path / "stored")
    path = tmp_path / sample
    openers = [opener for pattern, opener in OPENERS.items() if path.match(pattern)]
    assert openers, f"Nothing opens {sample}; add it to OPENERS."
    openers[0](path, tmp_path)
