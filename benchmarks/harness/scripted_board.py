"""What the benchmarks of the host's speed share: a cart-pole, and a board that costs little.

The board agrees to every request, and its joints sway whenever it is armed, whatever the duty.
"""

import math
import sys
from pathlib import Path

from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.messages import (
    PROTOCOL_VERSION,
    TO_BOARD,
    Ack,
    Arm,
    Disarm,
    Drive,
    Hello,
    Identify,
    Request,
    Result,
    State,
    Status,
)

POISE = str(Path(sys.executable).with_name("poise"))
RATE_HZ = 200
HIDDEN = (32, 32)
EDITS = {"rate_hz = 50": f"rate_hz = {RATE_HZ}", 'home = "switch"': 'home = "here"'}


def write_rig_and_policy(folder: Path, task: str = "swingup") -> tuple[Path, Path]:
    """The weights are random, as their values do not change how long they take."""
    # Imported here, so that a process that only plays the board stays small.
    import numpy as np

    from benchmarks.harness.rigs import rig_folder, write_policy
    from runtime import load_rig
    from runtime.signals.spec import spec_of
    from trainer.exporting.graph import actor_graph
    from trainer.networks.actors import new_actor
    from trainer.networks.spaces import spaces_of

    edits = EDITS | {'default_task = "swingup"': f'default_task = "{task}"'}
    rig = load_rig(rig_folder(folder / task, edits))
    spaces = spaces_of(spec_of(rig.settings, rig.task(None)))
    actor = new_actor(spaces, HIDDEN, np.random.default_rng(0))
    return folder / task, write_policy(folder / f"{task}.onnx", rig, actor_graph(actor))


def run_arguments(rig: Path, policy: Path, port: str) -> list[str]:
    return ["run", str(policy), "--rig", str(rig), "--port", port, "--uncalibrated", "--yes"]


class ScriptedBoard:
    def __init__(self, fingerprint: int) -> None:
        self._codec = Codec(2, 1, TO_BOARD)
        self.hello = self._codec.encode(Hello(PROTOCOL_VERSION, fingerprint, 0))
        self.armed = False
        self.tick = 0
        self.answered = False  # whether the present tick has been

    def next_state(self) -> bytes:
        self.tick, self.answered = (self.tick + 1) & 0xFFFF, False
        sway = math.sin(self.tick / 20) * self.armed
        status = Status.ARMED if self.armed else Status.DISARMED
        counts = (round(2000 * sway), round(30 * sway))
        return self._codec.encode(State(self.tick, status, 0, 0, 0, 1, 0, counts, (0, 0), (0,)))

    def receive(self, data: bytes) -> bytes:
        """Returns what it answers."""
        answers = b""
        for message in self._codec.decode(data):
            if isinstance(message, Drive):
                self.answered |= message.tick == self.tick
            elif isinstance(message, Identify):
                answers += self.hello
            elif isinstance(message, Request):
                if isinstance(message, Arm | Disarm):
                    self.armed = isinstance(message, Arm)
                answers += self._codec.encode(Ack(message.serial, Result.OK))
        return answers
