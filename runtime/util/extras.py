"""The message for a command whose libraries are not installed, or will not load."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from runtime.util.errors import BadInput

TRAIN_MODULES = (
    "filelock gymnasium llvmlite matplotlib mujoco numba onnx openpyxl rich scipy tensorboard torch"
)
OTHER_EXTRAS = {"ale_py": "atari", "cv2": "atari", "ray": "sweep"}  # by module
OTHER_EXTRAS |= dict.fromkeys(["dm_control", "minigrid", "pygame", "shimmy"], "suites")
CPU_TORCH = "pip install torch --index-url https://download.pytorch.org/whl/cpu"


@contextmanager
def needing_extra(what: str, extra: str = "train") -> Iterator[None]:
    """`extra` is `train`, or one that includes it."""
    try:
        yield
    except RuntimeError as error:
        if "MUJOCO_GL" not in str(error):
            raise
        raise BadInput(f"MuJoCo cannot start: {error}; unset that variable.") from error
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module not in (*TRAIN_MODULES.split(), *OTHER_EXTRAS):
            raise
        extra = OTHER_EXTRAS.get(module, extra)
        raise BadInput(
            f"{what} needs {module}, which the base install leaves out.\n{_remedy(extra)}"
        ) from error


def _remedy(extra: str) -> str:
    install = f'In the folder of Poise\'s source, run: pip install ".[{extra}]"'
    match platform.system(), platform.machine():
        case "Darwin", "x86_64":
            return "An Intel Mac's Python cannot install MuJoCo or PyTorch; use another computer."
        case "Linux", _ if not find_spec("torch"):
            return f"{install}\nTo leave out gigabytes of CUDA libraries, first run: {CPU_TORCH}"
    return install
