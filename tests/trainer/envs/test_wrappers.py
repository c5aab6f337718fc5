import numpy as np
import pytest
from PIL import Image

from runtime import BadInput
from runtime.cli import main
from tests.trainer.toys import CONSOLE
from trainer.envs.gym_config import GymConfig, make_env

JOYPAD = "JoypadSpace([['NOOP'], ['right'], ['Right', 'a']])"


def test_buttons_are_held_for_four_frames_and_a_flickering_sprite_is_seen():
    env = make_env(GymConfig((CONSOLE,), wrappers=(JOYPAD, "FramePreprocessing")))
    env.reset(seed=0)
    steps = [env.step(action) for action in (0, 1, 2, 2, 2, 2)]
    assert [step[1] for step in steps] == [0, 4, 8, 8, 8, 4]  # the last is cut short
    assert [step[2] for step in steps] == [False] * 5 + [True]
    frames = steps[3][0]
    assert (frames.shape, frames.dtype, frames in env.observation_space) == (
        (4, 84, 84),
        "u1",
        True,
    )
    lefts = [np.flatnonzero(frame.max(0))[0] * 256 / 84 for frame in frames]
    assert lefts == pytest.approx([0, 12, 40, 72], abs=3.1)


def test_its_frames_are_those_of_atari():
    theirs = make_env(GymConfig(("ALE/Pong-v5",), {"repeat_action_probability": 0.0}))
    ours = make_env(GymConfig((CONSOLE,), wrappers=("FramePreprocessing",))).env
    assert theirs.reset(seed=0)[0].shape == (4, *ours.observation_space.shape)
    expected = theirs.step(0)[0][-1].astype(int)
    screens = theirs.get_wrapper_attr("obs_buffer")
    assert np.abs(ours._shrunk(screens) - expected).mean() < 2


def test_a_game_is_trained_on_and_filmed(tmp_path):
    flags = ["--wrapper", JOYPAD, "--wrapper", "FramePreprocessing(16, skip=8)", "--steps", "1"]
    small = ["--set", "envs=2", "--set", "rollout_steps=4"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trainer.training.runs.gym.TEST_STEPS", 1)
        patch.setattr("trainer.training.runs.gym.FINAL_STEPS", 1)
        assert main(["train", CONSOLE, "--out", str(tmp_path), *flags, *small]) == 0
    gif = tmp_path / "game.gif"
    assert (
        main(["eval", str(tmp_path), "--env", CONSOLE, "--episodes", "1", "--gif", str(gif)]) == 0
    )
    with Image.open(gif) as video:
        assert video.size == (256, 240)


@pytest.mark.parametrize(
    ("name", "wrapper", "message"),
    [
        (CONSOLE, "JoypadSpace([['rihgt']])", "did you mean 'right'"),
        (CONSOLE, "JoypadSpace(['right', 'A'])", "a list of lists"),
        (CONSOLE, "JoypadSpace([])", "a list of lists"),
        (CONSOLE, "FramePreprocessing(skip=0)", "skip must be"),
        ("CartPole-v1", JOYPAD, "NES controller"),
        ("CartPole-v1", "FramePreprocessing", "pictures of bytes"),
    ],
)
def test_a_misuse_is_named(name, wrapper, message):
    with pytest.raises(BadInput, match=message):
        make_env(GymConfig((name,), wrappers=(wrapper,)))
