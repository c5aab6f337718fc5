"""Calling a function that may never return."""

import contextvars
import ctypes
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Overdue(Exception):
    def __init__(self, stack: traceback.StackSummary) -> None:
        self.stack = stack  # where the function had got to


class Caller:
    """Makes calls in a thread of its own, so that none can hang its owner or swallow a Ctrl-C."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], Any] | None] = SimpleQueue()
        self._outcomes: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        self._busy, context = False, contextvars.copy_context()  # which a notebook prints by
        self._thread = threading.Thread(target=context.run, args=[self._serve], daemon=True)
        self._thread.start()

    def call(self, function: Callable[[], T], timeout_s: float) -> T:
        """Raises what the function raises, or Overdue, after which it can only be closed."""
        self._busy = True
        self._calls.put(function)
        try:
            result, error = self._outcomes.get(timeout=timeout_s)
        except Empty:
            frame = sys._current_frames().get(self._thread.ident or 0)
            raise Overdue(traceback.extract_stack(frame)) from None
        self._busy = False
        if error:
            raise error
        return result

    def close(self) -> None:
        if self._busy:  # an endless loop would slow a notebook for the rest of its life
            thread, error = ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)
        self._calls.put(None)

    def _serve(self) -> None:
        with suppress(SystemExit):  # from `close`
            while function := self._calls.get():
                try:
                    self._outcomes.put((function(), None))
                except BaseException as error:
                    self._outcomes.put((None, error))
