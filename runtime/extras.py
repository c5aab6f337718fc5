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
        if module not in TRAIN_MODULES:
            raise
        raise BadInput(
            f"{what} needs {module}, which the base install leaves out.\n"
            'In the folder of Poise\'s source, run: pip install ".[train]"'
        ) from error
