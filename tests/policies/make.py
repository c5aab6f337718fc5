"""Makes the trained policies that many tests share: python -m tests.policies.make

Run it after a change to their templates or to the signals, which these files would then fail.
"""

import shutil
import tempfile
from pathlib import Path

from trainer import train
from trainer.designing.design import design
from trainer.quantising.quantise import quantise

ALONE = {"hand_over": False}
HERE = Path(__file__).parent
KEPT = {"swingup": ["policy.onnx", "checkpoint.pt", "progress.csv"], "balance": ["policy.onnx"]}

if __name__ == "__main__":
    for task, names in KEPT.items():
        with tempfile.TemporaryDirectory() as run:
            assert train("cartpole", run, task=task, settings=ALONE).solved
            for name in names:
                shutil.copy(Path(run, name), HERE / task)
    with tempfile.TemporaryDirectory() as run:
        shutil.copy(train("stepper_furuta", run, settings=ALONE).policy, HERE / "stepper")
    assert quantise(HERE / "swingup", "cartpole", HERE / "quantised/policy.onnx").passed
    assert design("cartpole", HERE / "designed").passed
