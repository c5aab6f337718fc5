"""Where training's progress goes: a CSV file, TensorBoard and a sink."""

import io
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from runtime.sinks import Sink
from runtime.util import write_atomically
from runtime.util.files import cannot_write

LOG_FORMAT = 1
EPISODE_COLUMNS = ("practice_return", "practice_ticks", "practice_success_rate")
UPDATE_COLUMNS = ("policy_loss", "value_loss", "kl", "action_std")
OTHER_COLUMNS = ("range_width", "format", "test_return", "temperature", "exploration")
COLUMNS = ("steps", "seconds", *EPISODE_COLUMNS, *UPDATE_COLUMNS, *OTHER_COLUMNS)

Row = dict[str, float]


class Logs:
    """`history` is that of the checkpoint; anything logged after it was made is dropped."""

    def __init__(self, folder: Path, history: Sequence[Row], max_steps: int, sink: Sink) -> None:
        self._max_steps, self._sink, self._csv = max_steps, sink, folder / "progress.csv"
        write_atomically(self._csv, ",".join(COLUMNS) + "\n" + "".join(map(_csv_line, history)))
        self._events = _new_events_file(folder)
        if history:
            resumed_at = int(history[-1]["steps"]) + 1
            _append(self._events, _event(step=resumed_at, session_log={"status": "START"}))

    def add(self, row: Row) -> None:
        _append(self._csv, _csv_line(row).encode())
        values = [{"tag": name, "simple_value": row[name]} for name in row if name != "steps"]
        _append(self._events, _event(step=int(row["steps"]), summary={"value": values}))
        self._show(row | {"max_steps": self._max_steps})

    def close(self) -> None:
        self._show({})  # there is no more

    def _show(self, values: Row) -> None:
        with suppress(OSError):  # the terminal has gone, and the last checkpoint is still to come
            self._sink.on_progress(values)


def add_gif(folder: Path, gif: bytes, steps: int) -> None:
    """As an image that moves: torch's add_video would need moviepy to make the same."""
    value = {"tag": "episode", "image": {"encoded_image_string": gif, "colorspace": 3}}
    add_summary(folder, {"value": [value]}, steps)


def add_summary(folder: Path, summary: Any, steps: int) -> None:
    _append(_new_events_file(folder), _event(step=steps, summary=summary))


def _new_events_file(folder: Path) -> Path:
    """Torch's SummaryWriter writes from a thread, where a full disk is a traceback or a hang."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)  # TensorBoard reads in order of name
    path = folder / f"tensorboard/events.out.tfevents.{seconds}.{nanoseconds:09}.{os.getpid()}"
    _append(path, _event(file_version="brain.Event:2"))
    return path


def _event(**fields: Any) -> bytes:
    event = Event(wall_time=time.time(), **fields)
    RecordWriter(record := io.BytesIO()).write(event.SerializeToString())
    return record.getvalue()


def _append(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(data)
    except OSError as error:
        raise cannot_write(path, error) from error


def _csv_line(row: Row) -> str:
    cells = {"format": LOG_FORMAT, **row}
    return ",".join(f"{cells[name]:.10g}" if name in cells else "" for name in COLUMNS) + "\n"
