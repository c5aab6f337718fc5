"""Whom a public function reports to and asks: a program in Python, unless a command calls it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypedDict

from runtime.robot.operator import Operator
from runtime.sinks import Sink
from runtime.ui.terminal import Terminal


class User(TypedDict):
    sink: Sink
    operator: Operator | None
    confirm: bool  # before a motor first moves


_USER = ContextVar[User | None]("user", default=None)


def current_user(usual_sink: Callable[[], Sink] = Terminal) -> User:
    return _USER.get() or User(sink=usual_sink(), operator=None, confirm=False)


@contextmanager
def serving(user: User) -> Iterator[None]:
    before = _USER.set(user)
    try:
        yield
    finally:
        _USER.reset(before)
