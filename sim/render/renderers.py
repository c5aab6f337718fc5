"""Where a rig is drawn: into pictures, or in a live window. Each has a process of its own."""

import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.rig import Rig
from runtime.util import BadInput, Failure
from sim.render.scene import USUAL_WIDTH, Scene, scene_of
from sim.render.worker import PICTURES, WINDOW, Pose

START_S, ANSWER_S = 60.0, 20.0  # a driver may hang as well as crash
_LINUX = sys.platform == "linux"
_CHILD = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "  # Ctrl-C is the parent's
    "sys.path[:] = sys.argv[2:]; from sim.render.worker import main; main(sys.argv[1])"
)


class CannotRender(Failure):
    """There is no display or no OpenGL. All else can go on."""


class _Child:
    """Raises CannotRender, with the child's last words, once it has died or hung."""

    def __init__(self, python: str, kind: str, backend: str, scene: Scene) -> None:
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._log = Path(self._folder.name, "stderr")
        environment = {k: v for k, v in os.environ.items() if k != "PYOPENGL_PLATFORM"}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [python, "-c", _CHILD, kind, *(str(Path(path).resolve()) for path in sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self._folder.name,  # where MuJoCo would leave its log
                env=environment | {"MUJOCO_GL": backend},
            )
        self.close = weakref.finalize(self, _end, self._process, self._folder)
        self.ask((scene.model, tuple(scene.camera)), START_S)

    def ask(self, message: object, patience_s: float = ANSWER_S) -> Any:
        process = self._process
        assert process.stdin
        assert process.stdout
        alarm = threading.Timer(patience_s, process.kill)
        alarm.start()
        try:
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            process.wait()
            words = self._log.read_text(errors="replace").strip().splitlines()
            self.close()
            raise CannotRender(words[-1][:80].strip(" .") if words else "it crashed") from error
        finally:
            alarm.cancel()


def _end(process: "subprocess.Popen[bytes]", folder: "tempfile.TemporaryDirectory[str]") -> None:
    process.kill()  # it holds nothing that needs saving
    with contextlib.suppress(OSError), process:
        pass
    folder.cleanup()


def drawable(rig: Rig, width: int = USUAL_WIDTH) -> Scene:
    try:
        return scene_of(rig, width)
    except BadInput as error:
        raise CannotRender(f"The model clashes with the floor and light added. {error}") from error


class OffscreenRenderer:
    """Uses the OpenGL that MUJOCO_GL names, or else the first that works."""

    def __init__(self, scene: Scene) -> None:
        chosen = os.environ.get("MUJOCO_GL")
        for backend in [chosen] if chosen else ["egl", "osmesa", "glfw"] if _LINUX else [""]:
            with contextlib.suppress(CannotRender):
                self._child = _Child(sys.executable, PICTURES, backend, scene)
                return
        if chosen:
            raise CannotRender(f"OpenGL does not start with MUJOCO_GL={chosen}; unset it.")
        remedy = "update the graphics driver"
        if _LINUX:
            remedy = "install one that needs no display: sudo apt install libosmesa6"
        raise CannotRender(f"No OpenGL starts here; {remedy}")

    def take(self, pose: Pose) -> NDArray[np.uint8]:
        """(height, width, 3)."""
        try:
            return self._child.ask(pose)
        except CannotRender as error:
            raise CannotRender(f"OpenGL failed ({error}); try another, with MUJOCO_GL.") from error

    def close(self) -> None:
        self._child.close()


class Viewer:
    """MuJoCo's own viewer, in which the mouse moves the camera."""

    def __init__(self, rig: Rig) -> None:
        instead = "or write a GIF with `poise eval --gif FILE`"
        if _LINUX and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise CannotRender(f"There is no display; use a desktop or `ssh -X`, {instead}.")
        python: str | None = sys.executable
        if sys.platform == "darwin":  # there, only the main thread may open a window
            python = shutil.which("mjpython", path=Path(sys.executable).parent)
            python = python or shutil.which("mjpython")
        if python is None:
            raise CannotRender(f"macOS needs mjpython for a window; reinstall mujoco, {instead}.")
        scene = drawable(rig)
        try:
            self._child = _Child(python, WINDOW, "glfw", scene)
        except CannotRender as error:
            raise CannotRender(
                f"No window opens ({error}); check the display and its OpenGL, {instead}."
            ) from error
        self._open = True

    def show(self, pose: Pose) -> bool:
        """Whether the window is still open."""
        try:
            self._open = self._open and self._child.ask(pose)
        except CannotRender:
            self._open = False
        return self._open

    def close(self) -> None:
        self._open = False
        self._child.close()
