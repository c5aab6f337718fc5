"""Skips a test that needs OpenGL or a display where there is none, except in CI, where it fails."""

import functools
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from runtime import load_rig
from sim.render.renderers import CannotRender, OffscreenRenderer, drawable


def _missing(why):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(why)


@functools.cache
def _opengl_problem():
    try:
        OffscreenRenderer(drawable(load_rig("pendulum"))).close()
    except CannotRender as error:
        return str(error)
    return None


def require_opengl():
    if problem := _opengl_problem():
        _missing(problem)


def remove_graphics(monkeypatch):
    """For child processes. MuJoCo is imported here already, so this process is not affected."""
    monkeypatch.setenv("MUJOCO_GL", "disable")
    monkeypatch.setattr("sim.render.renderers._LINUX", True)
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


@contextmanager
def own_display(monkeypatch):
    """A display of the test's own, so that no window opens on the user's."""
    require_opengl()
    if not shutil.which("Xvfb"):
        _missing("missing Xvfb; run `sudo apt install xvfb`")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "480x360x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
            monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
            yield os.environ["DISPLAY"]
        finally:
            server.terminate()
