"""The operator, who may answer at the terminal or on the page."""

from collections.abc import Callable
from typing import Any

from runtime.sinks import Sink
from runtime.ui.console import ConsoleOperator, wording


class PageOperator(ConsoleOperator):
    """One who `rehearses` is asked even what a virtual rig's own hands do."""

    def __init__(
        self, as_json: bool, sink: Sink, rehearses: bool, show: Callable[[dict[str, Any]], None]
    ) -> None:
        super().__init__(as_json, sink)
        self.rehearses, self._show = rehearses, show
        self._number, self._answered, self._awaited = 0, 0, False
        self._ended = False

    def ask(self, request: str, **details: str | int) -> None:
        super().ask(request, **details)
        self._number += 1
        # A script's answer to `release` is never waited for.
        self._awaited = bool(self._open) and request != "release"
        words = wording(request, details).replace(" (Ctrl-C cancels)", "")
        words = words.replace(", then press Enter", "").replace("; press Enter", "")
        shown = {"ask": request, "number": self._number, "words": words, "awaited": self._awaited}
        self._show(details | shown)

    def answer(self, number: float) -> None:
        """From any thread. The number keeps a second click from answering the next request."""
        if number == self._number:
            self._answered = self._number
            if not self._awaited:
                self._show({})

    def done(self) -> bool:
        if self._answered == self._number:
            with self._lock:
                self._open.clear()
        if (done := super().done()) and self._awaited:
            self._awaited = False
            self._show({})
        return done

    def _take(self, line: str | None) -> None:
        if line is None:  # stdin has ended, but the page can still answer
            self._ended = True
        else:
            super()._take(line)

    def _wants_a_line(self) -> bool:
        return not self._ended and super()._wants_a_line()
