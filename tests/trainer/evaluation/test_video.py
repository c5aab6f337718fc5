import io

import numpy as np
import pytest
from PIL import Image, ImageSequence
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from benchmarks.harness.rigs import last_json, rig_folder
from runtime.cli import main
from tests.graphics import remove_graphics, require_opengl
from tests.trainer.brief import BRIEF, brief_run
from trainer import train


def evaluate(run, *flags):
    return main(["eval", str(run), "--episodes", "2", "--no-margins", "--json", *map(str, flags)])


def test_a_gif_moves_at_true_speed(tmp_path, capsys):
    require_opengl()
    assert evaluate(brief_run(tmp_path), "--gif", tmp_path / "new" / "e.gif") == 0
    with Image.open(last_json(capsys.readouterr().out)["gif"]) as gif:
        frames = [
            (np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(gif)
        ]
    assert [duration_ms for _, duration_ms in frames[:-1]] == [40] * 4
    assert (frames[0][0][40:] != frames[-1][0][40:]).any()  # below the clock


def test_without_graphics_only_the_pictures_are_skipped(tmp_path, monkeypatch, capsys):
    remove_graphics(monkeypatch)
    assert evaluate(brief_run(tmp_path), "--gif", tmp_path / "e.gif", "--view") == 0
    out, err = capsys.readouterr()
    assert (last_json(out)["success_rate"], last_json(out)["gif"]) == (1, None)
    assert "unset it" in err
    assert "There is no display" in err


@pytest.mark.parametrize("name", ["policy.onnx", "rig.toml/e.gif"])
def test_a_gif_that_cannot_be_written_is_refused_first(tmp_path, capsys, name):
    assert evaluate(brief_run(tmp_path), "--gif", tmp_path / name) == 2
    assert "--gif" in capsys.readouterr().err


@pytest.mark.parametrize("opengl", [True, False])
@pytest.mark.usefixtures("small_evaluation")
def test_training_ends_with_a_gif_in_tensorboard_if_it_can(
    tmp_path, monkeypatch, capsys, prepare_video, opengl
):
    monkeypatch.setattr("trainer.training.runs.rigs.RigRun.prepare_video", prepare_video)
    require_opengl() if opengl else remove_graphics(monkeypatch)
    result = train(rig_folder(tmp_path / "rig", BRIEF), tmp_path / "run", steps=1)
    board = EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload()
    assert "kl" in board.Tags()["scalars"]
    assert ("no GIF" in capsys.readouterr().err) != opengl
    if opengl:
        (event,) = board.Images("episode")
        assert event.step == result.steps
        assert Image.open(io.BytesIO(event.encoded_image_string)).n_frames == 3
