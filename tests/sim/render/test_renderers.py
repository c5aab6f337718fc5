from contextlib import closing

import numpy as np
import pytest

import sim
from benchmarks.harness.rigs import run_policy
from runtime import Policy, load_rig
from runtime.cli import main
from runtime.util.errors import BadInput
from sim.physics.model import build_model
from sim.render import renderers
from sim.render.renderers import CannotRender, OffscreenRenderer, drawable
from sim.render.worker import Pose
from sim.virtual.port import open_virtual
from tests.graphics import own_display, remove_graphics, require_opengl
from tests.trainer.brief import brief_run


def coloured(picture, channel):
    """The columns of the pixels in which red (0), green (1) or blue (2) stands out."""
    others = np.delete(picture, channel, axis=2).max(axis=2)
    return np.nonzero(picture[..., channel].astype(int) > others.astype(int) + 30)[1]


def test_a_picture_shows_the_rig_where_it_is_and_its_goal(cartpole):
    require_opengl()
    pictures = OffscreenRenderer(drawable(cartpole))
    left = pictures.take(Pose(np.array([-0.3, 0.0]), {}))
    right = pictures.take(Pose(np.array([0.3, 0.0]), {}, {"cart": -0.6}))
    assert coloured(left, 0).max() < 200 < 280 < coloured(right, 0).min()
    assert len(coloured(left, 1)) == 0
    assert coloured(right, 1).mean() == pytest.approx(coloured(left, 0).mean(), abs=10)

    pictures._child._process.kill()  # as a driver might
    with pytest.raises(CannotRender, match="OpenGL failed"):
        pictures.take(Pose(build_model(cartpole).qpos0, {}))


@pytest.mark.parametrize("template", ["cartpole", "furuta", "gripper"])
def test_a_picture_that_is_patched_is_as_one_drawn_whole(template):
    require_opengl()
    rig, rng = load_rig(template), np.random.default_rng(0)
    scene, goal = drawable(rig), {rig.settings.driven_joints[0]: 0.02}
    spread = np.where(scene.model.jnt_type == 2, 0.03, 2.0)  # sliders, and hinges
    poses = [Pose(spread * rng.normal(size=len(spread)), {}, goal) for _ in range(6)]
    with closing(OffscreenRenderer(scene)) as one, closing(OffscreenRenderer(scene)) as other:
        first, *_, patched = map(one.take, poses)
        whole = other.take(poses[-1]).astype(int)
    assert (np.abs(first - whole) > 30).sum() > 1000
    assert (np.abs(patched - whole) > 30).sum() < 30


def test_an_environment_renders():
    require_opengl()
    env = sim.make("gripper", render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    for _ in range(10):
        env.step([0.5, 0.5])
    after = env.render()
    env.close()
    assert (before.shape, before.dtype, env.metadata["render_fps"]) == ((360, 480, 3), np.uint8, 50)
    assert coloured(after, 2).mean() > coloured(before, 2).mean() + 5


def test_without_opengl_an_environment_still_steps(monkeypatch):
    remove_graphics(monkeypatch)
    env = sim.make("pendulum", render_mode="rgb_array")
    env.reset(seed=0)
    with pytest.raises(CannotRender, match="MUJOCO_GL=disable; unset it"):
        env.render()
    env.step([0.0])
    with pytest.raises(BadInput, match="rgb_array"):
        sim.make("pendulum", render_mode="human")


def test_a_driver_that_aborts_is_survived(monkeypatch):
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    monkeypatch.setattr(renderers, "_LINUX", True)
    monkeypatch.setattr(renderers, "_CHILD", "import os; os.abort()")
    with pytest.raises(CannotRender, match="apt install libosmesa6"):
        OffscreenRenderer(drawable(load_rig("pendulum")))


def test_a_window_opens_for_eval_and_for_a_virtual_rig(tmp_path, monkeypatch, capsys):
    run, shown = brief_run(tmp_path), []
    show = renderers.Viewer.show
    monkeypatch.setattr(renderers.Viewer, "show", lambda *args: shown.append(show(*args)) or True)
    with own_display(monkeypatch):
        assert main(["eval", str(run), "--episodes", "2", "--no-margins", "--view"]) == 0
        by_eval = len(shown)
        port = open_virtual(load_rig(run), "view")
        while port.now_s() < 0.1:
            port.read(wait=True)
        port.close()
    assert (capsys.readouterr().err, set(shown)) == ("", {True})
    assert 0 < by_eval < len(shown)


def test_without_a_display_a_virtual_run_goes_on(tmp_path, monkeypatch, caplog):
    remove_graphics(monkeypatch)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    rig = load_rig(brief_run(tmp_path))
    outcome = run_policy(Policy(tmp_path), rig, open_virtual(rig, "view"), seconds=0.1)
    assert (outcome.fault, outcome.ticks) == (None, 5)
    assert "There is no display" in caplog.text
