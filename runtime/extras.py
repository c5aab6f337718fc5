"""The message for a command whose libraries are not installed, or will not load."""

from collections.abc import Iterator
from contextlib import contextmanager

from runtime.errors import BadInput

TRAIN_MODULES = {
    "gymnasium",
    "matplotlib",
    "mujoco",
    "onnx",
    "rich",
    "scipy",
    "tensorboard",
    "torch",
}
ATARI_MODULES = {"ale_py", "cv2"}


@contextmanager
def needing_extra(what: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "MUJOCO_GL" not in str(error):
            raise
        raise BadInput(f"MuJoCo cannot start: {error}; unset that variable.") from error
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module not in TRAIN_MODULES | ATARI_MODULES:
            raise
        extra = "atari" if module in ATARI_MODULES else "train"
        raise BadInput(
            f"{what} needs {module}, which the base install leaves out.\n"
            f'In the folder of Poise\'s source, run: pip install ".[{extra}]"'
        ) from error
