"""The child process that draws. It is sent a scene and then poses, and answers each in turn."""

import copy
import os
import pickle
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import mujoco

from runtime.util.arrays import Floats
from sim.render.canvas import Canvas

GOAL_RGBA = (0.1, 0.7, 0.35, 0.35)
PICTURES, WINDOW = "pictures", "window"


class Pose(NamedTuple):
    """One moment of a simulated rig, as far as a picture needs it."""

    qpos: Floats
    shapes: dict[str, Floats]  # the model's fields, as they were drawn for this rig
    to_goal: dict[str, float] | None = None  # by joint: the move that would take it there


def _pictures(model: mujoco.MjModel, camera: Any, poses: Iterator[Pose]) -> Iterator[Any]:
    data, view, size = mujoco.MjData(model), mujoco.MjvCamera(), model.vis.global_
    _aim(view, camera)
    context = mujoco.GLContext(size.offwidth, size.offheight)
    context.make_current()
    canvas, shown, every = Canvas(model), mujoco.MjvOption(), mujoco.mjtCatBit.mjCAT_ALL
    yield True
    for pose in poses:
        _place(model, data, pose)
        mujoco.mjv_updateScene(model, data, shown, None, view, every, canvas.scene)
        _add_goal(model, data, pose, canvas.scene)
        yield canvas.draw()


def _window(model: mujoco.MjModel, camera: Any, poses: Iterator[Pose]) -> Iterator[Any]:
    from mujoco.viewer import launch_passive

    data = mujoco.MjData(model)
    with launch_passive(model, data, show_left_ui=False, show_right_ui=False) as viewer:
        _aim(viewer.cam, camera)
        yield True
        for pose in poses:
            with viewer.lock():
                _place(model, data, pose)
                viewer.user_scn.ngeom = 0
                _add_goal(model, data, pose, viewer.user_scn)
            viewer.sync()
            yield viewer.is_running()


def _aim(view: mujoco.MjvCamera, camera: Any) -> None:
    view.lookat, view.distance, view.azimuth, view.elevation, followed_body = camera
    if followed_body is not None:
        view.type, view.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, followed_body


def _place(model: mujoco.MjModel, data: mujoco.MjData, pose: Pose) -> None:
    for field, values in pose.shapes.items():
        # A drawn length moves a body's children but stretches no shape, and would show as a gap.
        rows = model.body_parentid[: len(values)] == 0 if field == "body_pos" else slice(None)
        getattr(model, field)[: len(values)][rows] = values[rows]
    data.qpos = pose.qpos
    for step in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_tendon):
        step(model, data)


def _add_goal(
    model: mujoco.MjModel, now: mujoco.MjData, pose: Pose, scene: mujoco.MjvScene
) -> None:
    """A ghost of the parts that the goal would have elsewhere."""
    if not pose.to_goal:
        return
    wanted = copy.copy(now)
    for joint, move in pose.to_goal.items():
        wanted.joint(joint).qpos += move
    mujoco.mj_kinematics(model, wanted)
    moved = (now.geom_xpos != wanted.geom_xpos).any(1) | (now.geom_xmat != wanted.geom_xmat).any(1)
    first, dynamic = scene.ngeom, mujoco.mjtCatBit.mjCAT_DYNAMIC
    mujoco.mjv_addGeoms(model, wanted, mujoco.MjvOption(), mujoco.MjvPerturb(), dynamic, scene)
    for geom in scene.geoms[first : scene.ngeom]:
        shown = geom.objtype == mujoco.mjtObj.mjOBJ_GEOM and moved[geom.objid]
        geom.rgba = GOAL_RGBA if shown else 0


def _received(pipe: BinaryIO) -> Iterator[Any]:
    """Only the parent writes to this pipe, so its pickles can be trusted."""
    while True:
        try:
            yield pickle.load(pipe)
        except EOFError:
            return


def main(kind: str) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # drivers print
    messages = _received(sys.stdin.buffer)
    model, camera = next(messages)
    for answer in {PICTURES: _pictures, WINDOW: _window}[kind](model, camera, messages):
        pickle.dump(answer, answers)
        answers.flush()
