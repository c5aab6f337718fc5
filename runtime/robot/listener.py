"""Keeping up with a board's states while the program does something else, or they overflow."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from firmware_protocol.protocol.messages import Fault
from runtime.robot.robot import Robot

IDLE_S = 0.1  # for which the robot must have been left alone


class Listener:
    """It never answers a tick, so a board that was left armed stops its motors."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._lock, self._wanted = robot, threading.Lock(), False
        self._over = threading.Event()
        self._error: Exception | None = None
        self._note_use()

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Within it, touch the robot only inside `in_use`."""
        thread = threading.Thread(target=self._listen, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._over.set()
            thread.join()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Raises what the listening met, such as a cable that was pulled."""
        self._wanted = True
        with self._lock:
            self._wanted = False
            try:
                self.check()
                yield
            except BaseException:
                self._over.set()  # so that no listening delays the disarming
                raise
            self._note_use()

    def check(self) -> None:
        if self._error:
            raise self._error

    def _note_use(self) -> None:
        self._used_s, self._heard_s = time.perf_counter(), self._robot.now_s()

    def _is_due(self) -> bool:
        if self._wanted or self._over.is_set() or time.perf_counter() - self._used_s < IDLE_S:
            return False
        # Simulated time stands still while nobody reads, and is left so unless it is paced.
        return self._robot.paced or self._robot.now_s() > self._heard_s

    def _listen(self) -> None:
        while not self._over.wait(IDLE_S / 2):
            with self._lock:
                try:
                    while self._is_due():
                        self._robot.read(tolerate=tuple(Fault))  # a fault stays latched
                        self._heard_s = self._robot.now_s()
                except Exception as error:
                    self._error = error
                    return
