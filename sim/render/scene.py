"""Any rig made fit to look at: a floor, light, a rail or a stand, and a camera that sees it all."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import mujoco
import numpy as np

from runtime.rig import Rig
from runtime.util.arrays import Floats
from sim.physics.model import build_model, mjcf_of
from sim.physics.rolling import rolling_of

USUAL_WIDTH, ASPECT = 480, 4 / 3
FIELD_OF_VIEW_DEG = 30
SAMPLED_POSES = 200
FILLED_SHARE = 0.88  # of the picture, by all that the rig can reach
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_SCENERY = 'contype="0" conaffinity="0" group="0"'


class Camera(NamedTuple):
    lookat: Floats
    distance: float
    azimuth: float
    elevation: float
    followed_body: int | None = None  # it has wheels, and would drive out of the picture


class Scene(NamedTuple):
    model: mujoco.MjModel  # with the rig's own qpos
    camera: Camera


def scene_of(rig: Rig, width: int = USUAL_WIDTH) -> Scene:
    bare = build_model(rig)
    points = _reach(bare, rig)
    low, high = points.min(axis=0), points.max(axis=0)
    centre, size = (low + high) / 2, float(np.linalg.norm(high - low))
    planes = bare.geom_pos[bare.geom_type == mujoco.mjtGeom.mjGEOM_PLANE]
    floor_z = float(min([low[2] - 0.03 * size, *planes[:, 2] - 0.005 * size]))
    floor_z = 0.0 if rig.settings.imu else floor_z  # its wheels stand on it
    scenery = _scenery(centre, size, floor_z, "".join(_supports(bare, rig, size, floor_z)))
    # MJCF lets a section come again, and a body added last leaves every index as it was.
    before, closing, after = mjcf_of(rig).rpartition("</mujoco")
    model = build_model(msgspec.structs.replace(rig, model_xml=before + scenery + closing + after))
    model.stat.center, model.stat.extent = centre, size
    model.vis.global_.fovy = FIELD_OF_VIEW_DEG
    model.vis.global_.offwidth, model.vis.global_.offheight = width, round(width / ASPECT)
    model.vis.quality.shadowsize = 0  # without a graphics card, shadows double the time
    model.vis.headlight.ambient, model.vis.headlight.diffuse = [0.45] * 3, [0.35] * 3
    model.vis.headlight.specular = [0.05] * 3
    camera = _camera(np.vstack([points, [*centre[:2], floor_z]]))
    if rolling := rolling_of(bare, rig):
        camera = camera._replace(followed_body=int(bare.jnt_bodyid[rolling.pitch]))
    return Scene(model, camera)


def _reach(model: mujoco.MjModel, rig: Rig) -> Floats:
    """The corners of every moving part, in poses all over the joints' travel."""
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    moving = model.body_weldid[model.geom_bodyid] > 0
    boxes = model.geom_aabb[moving]
    corners = boxes[:, None, :3] + boxes[:, None, 3:] * _CORNERS
    points = []
    for _ in range(SAMPLED_POSES):
        for name, joint in rig.settings.joints.items():
            at_an_end = np.clip(rng.uniform(-1, 1), -0.5, 0.5)  # half of the time
            span = np.pi if joint.is_pitch else joint.travel  # from its front to its back
            data.joint(name).qpos = span * at_an_end or rng.uniform(-np.pi, np.pi)
        mujoco.mj_kinematics(model, data)
        turned = corners @ data.geom_xmat[moving].reshape(-1, 3, 3).transpose(0, 2, 1)
        points += [*(turned + data.geom_xpos[moving, None]), data.xipos[model.body_weldid > 0]]
    reached = np.vstack(points)
    # A model may have inertias but no shapes.
    return reached if moving.any() else np.vstack([reached + 0.05, reached - 0.05])


def _camera(points: Floats) -> Camera:
    """It faces the rig's broadest side, from a little above and aside."""
    low, high = points.min(axis=0), points.max(axis=0)
    spans, lookat = high - low, (low + high) / 2
    azimuth = 195.0 if spans[1] > 1.5 * spans[0] else 105.0
    elevation = -45.0 if spans[2] < 0.5 * min(spans[:2]) else -14.0
    a, e = math.radians(azimuth), math.radians(elevation)
    forward = np.array([math.cos(e) * math.cos(a), math.cos(e) * math.sin(a), math.sin(e)])
    right = np.array([math.sin(a), -math.cos(a), 0.0])
    across, upward, depth = ((points - lookat) @ np.c_[right, np.cross(right, forward), forward]).T
    slope = FILLED_SHARE * math.tan(math.radians(FIELD_OF_VIEW_DEG) / 2)
    needed = np.maximum(np.abs(across) / ASPECT, np.abs(upward)) / slope - depth
    return Camera(lookat, float(needed.max()), azimuth, elevation)


def _scenery(centre: Floats, size: float, floor_z: float, supports: str) -> str:
    towards = np.array([0.25, 0.45, -1.0])
    floor = (
        f'<geom type="plane" pos="{_text(*centre[:2], floor_z)}" size="0 0 {size:g}" '
        f'material="poise_floor" rgba="1 1 1 1" {_SCENERY}/>'
    )
    return f"""
    <asset>
      <texture name="poise_sky" type="skybox" builtin="flat" rgb1=".96 .97 .98" rgb2=".96 .97 .98"
               width="8"/>
      <texture name="poise_floor" type="2d" builtin="checker" rgb1=".9 .91 .93" rgb2=".85 .87 .9"
               width="128" height="128"/>
      <material name="poise_floor" texture="poise_floor" texuniform="true" specular="0"
                texrepeat="{_text(4 / size, 4 / size)}"/>
    </asset>
    <worldbody>
      <light directional="true" pos="{_text(*centre - size * towards)}" dir="{_text(*towards)}"
             diffuse=".45 .45 .45" specular=".1 .1 .1"/>
      <body>{floor}{supports}</body>
    </worldbody>"""


def _supports(model: mujoco.MjModel, rig: Rig, size: float, floor_z: float) -> Iterator[str]:
    """A rail for a joint that slides on the world, and a stand for one that turns on it."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    radius = 0.005 * size

    def bar(start: Floats, end: Floats, thickness: float = 1.0) -> str:
        if np.linalg.norm(end - start) < radius:
            return ""
        return (
            f'<geom type="cylinder" fromto="{_text(*start, *end)}" size="{thickness * radius:g}" '
            f'rgba=".5 .53 .58 1" {_SCENERY}/>'
        )

    def leg(top: Floats) -> str:
        foot = np.array([*top[:2], floor_z])
        return bar(top, foot) + bar(foot, foot + np.array([0, 0, 1.5 * radius]), 7)

    rails = []
    for name, joint in rig.settings.joints.items():
        index, body = model.joint(name).id, model.joint(name).bodyid[0]
        if model.body_weldid[model.body_parentid[body]] or model.body_jntadr[body] != index:
            continue  # it rides on another joint
        anchor, axis = data.xanchor[index], data.xaxis[index]
        if joint.slides:
            half = axis * (joint.travel / 2 + 0.04 * size)
            ends = [data.xipos[body] - half, data.xipos[body] + half]
            rails.append(ends)
            yield bar(ends[0], ends[1])
        else:
            # Away from the camera, or else downwards, so that the stand hides nothing.
            back = anchor + axis * math.copysign(0.08 * size, axis @ [-1, 1, -1])
            yield bar(anchor + 0.15 * (anchor - back), anchor + 1.3 * (back - anchor), 3)
            yield leg(back)
    for end in itertools.chain(*rails):
        if not any(_within(end, a, b, radius) for a, b in rails):  # or it would stand in the way
            yield leg(end)


def _within(point: Floats, start: Floats, end: Floats, slack: float) -> bool:
    legs = math.dist(start, point), math.dist(point, end)
    return min(legs) > slack and sum(legs) < math.dist(start, end) + slack


def _text(*numbers: float) -> str:
    return " ".join(f"{number:g}" for number in numbers)
