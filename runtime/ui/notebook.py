"""The operator at a notebook, which has no stdin and asks through `input`."""

import sys
from collections.abc import Callable

from runtime.robot.listener import Listener
from runtime.robot.robot import Robot
from runtime.ui.console import HANDS_BUSY, check_answer, wording


def in_notebook() -> bool:
    return "ipykernel" in sys.modules


class NotebookOperator:
    """Only the main thread may wait in `input`, so another serves the link meanwhile."""

    def __init__(self, robot: Callable[[], Robot], say: Callable[[str], None]) -> None:
        self._robot, self._say = robot, say
        self._open: list[tuple[str, str]] = []  # each request, and its words

    def ask(self, request: str, **details: str | int) -> None:
        if request in HANDS_BUSY:
            self._say(wording(request, details))
        else:
            self._open.append((request, wording(request, details)))

    def done(self) -> bool:
        while self._open:
            (request, words), listener = self._open.pop(0), Listener(self._robot())
            with listener.listening():
                try:
                    line: str | None = input(f"{words} ")
                except (EOFError, NotImplementedError):  # nobody is watching the notebook run
                    line = None
            listener.check()
            check_answer(request, line)
        return True
