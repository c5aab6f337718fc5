"""A tree of arrays and plain data as a zip, as `numpy.savez` writes one. It holds no pickle."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from runtime.util import write_atomically

TREE = "tree"  # JSON, in which {ARRAY: its name} stands for each array
ARRAY = "npy"


def save_arrays(path: Path, tree: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: Any) -> dict[str, str]:
        arrays[name := str(len(arrays))] = array
        return {ARRAY: name}

    arrays[TREE] = np.frombuffer(json.dumps(tree, default=set_aside).encode(), np.uint8)
    np.savez(buffer := io.BytesIO(), **arrays)
    write_atomically(path, buffer.getvalue())


def load_arrays(data: bytes) -> Any:
    """It also reads what `torch.save` wrote in older formats, whose arrays are then tensors."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    if damaged := archive.testzip():  # torch would take damaged bytes for weights
        raise ValueError(f"{damaged} in it is damaged")
    if any(name.endswith("/data.pkl") for name in archive.namelist()):
        import torch

        return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    arrays = np.load(io.BytesIO(data), allow_pickle=False)

    def take_up(found: dict[str, Any]) -> Any:
        return arrays[found[ARRAY]] if list(found) == [ARRAY] else found

    return json.loads(arrays[TREE].tobytes(), object_hook=take_up)
