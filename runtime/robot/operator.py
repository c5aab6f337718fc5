"""The person at the rig. No request blocks, because the link must be served."""

from typing import Protocol, runtime_checkable

from runtime.rig import Settings


@runtime_checkable
class Operator(Protocol):
    def ask(self, request: str, **details: str | int) -> None: ...

    def done(self) -> bool:
        """Whether every request has been answered. Raises Failure if one never will be."""


def named(settings: Settings, joint: str) -> dict[str, str]:
    """A request's details. A person knows a pitch, or a wheel's joint, by another name."""
    own = settings.joints[joint]
    part = "robot" if own.is_pitch else f"{joint} wheel" if own.wheel_diameter_m else None
    return {"joint": joint, "part": part} if part else {"joint": joint}


class Both:
    """A virtual rig's own hands do what is asked, and a person who rehearses is asked too."""

    def __init__(self, hands: Operator, person: Operator) -> None:
        self._hands, self._person = hands, person

    def ask(self, request: str, **details: str | int) -> None:
        self._hands.ask(request, **details)
        self._person.ask(request, **details)

    def done(self) -> bool:
        return self._person.done() and self._hands.done()
