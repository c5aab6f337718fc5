"""Pictures of a scene, in which only what has changed is drawn again.

Without a graphics card the floor takes most of the time, and a rig covers little of it.
"""

import itertools

import mujoco
import numpy as np
from numpy.typing import NDArray

from runtime.util.arrays import Floats

MAX_GEOMS = 10_000
MARGIN_PIXELS = 2
CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
Rectangle = tuple[int, int, int, int]  # left, bottom, width and height


class Canvas:
    """It needs an OpenGL context to be current."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.scene = mujoco.MjvScene(model, MAX_GEOMS)
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._size = np.array([model.vis.global_.offwidth, model.vis.global_.offheight])
        self._image = np.zeros((*self._size[::-1], 3), np.uint8)  # from the bottom up
        # A reflection or a soft body changes the picture outside any geom's box.
        self._is_plain = not (model.mat_reflectance.any() or model.nflex or model.nskin)
        self._boxes, self._eye = np.zeros((0, len(CORNERS), 3)), np.zeros(0)

    def draw(self) -> NDArray[np.uint8]:
        """(height, width, 3), of the scene as it now is."""
        camera = mujoco.mjv_averageCamera(*self.scene.camera)
        boxes = np.array([_box(geom) for geom in self.scene.geoms[: self.scene.ngeom]])
        eye, whole = (
            np.r_[camera.pos, camera.forward],
            (0, 0, int(self._size[0]), int(self._size[1])),
        )
        if self._is_plain and boxes.shape == self._boxes.shape and np.array_equal(eye, self._eye):
            moved = (boxes != self._boxes).any(axis=(1, 2))
            if moved.any():
                points = np.concatenate([boxes[moved], self._boxes[moved]]).reshape(-1, 3)
                self._draw(camera, self._around(camera, points) or whole)
        else:
            self._draw(camera, whole)
        self._boxes, self._eye = boxes, eye
        return self._image[::-1]

    def _pixel(self, camera: mujoco.MjvGLCamera) -> float:
        """Its size on the near plane."""
        return (camera.frustum_top - camera.frustum_bottom) / int(self._size[1])

    def _around(self, camera: mujoco.MjvGLCamera, points: Floats) -> Rectangle | None:
        """None if any is behind the camera."""
        axes = np.column_stack([np.cross(camera.forward, camera.up), camera.up, camera.forward])
        across, depths = np.hsplit((points - camera.pos) @ axes, [2])
        if not depths.min() > camera.frustum_near:
            return None
        pixels = across * (camera.frustum_near / self._pixel(camera)) / depths + self._size / 2
        low = (pixels.min(axis=0) - MARGIN_PIXELS).clip(0, self._size - 1).astype(int)
        high = np.ceil(pixels.max(axis=0) + MARGIN_PIXELS).clip(low + 1, self._size).astype(int)
        return *low.tolist(), *(high - low).tolist()

    def _draw(self, camera: mujoco.MjvGLCamera, part: Rectangle) -> None:
        (left, bottom, width, height), pixel = part, self._pixel(camera)
        for each in self.scene.camera:
            each.frustum_center = (left + (width - self._size[0]) / 2) * pixel
            each.frustum_width = width / 2 * pixel
            each.frustum_bottom = camera.frustum_bottom + bottom * pixel
            each.frustum_top = camera.frustum_bottom + (bottom + height) * pixel
        viewport, patch = (
            mujoco.MjrRect(0, 0, width, height),
            np.empty((height, width, 3), np.uint8),
        )
        mujoco.mjr_render(viewport, self.scene, self._context)
        mujoco.mjr_readPixels(patch, None, viewport, self._context)
        self._image[bottom : bottom + height, left : left + width] = patch


def _box(geom: mujoco.MjvGeom) -> Floats:
    """Its corners. A capsule's ends reach a radius beyond its size."""
    return geom.pos + (CORNERS * (geom.size + geom.size.min())) @ geom.mat.T
