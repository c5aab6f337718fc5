"""The person at the rig. No request blocks, because the link must be served."""

from typing import Protocol, runtime_checkable

from runtime.rig import Settings


@runtime_checkable
class Operator(Protocol):
    def ask(self, request: str, **details: str | int) -> None: ...

    def done(self) -> bool:
        """Whether every request has been answered. Raises Failure if one never will be."""


def named(settings: Settings, joint: str) -> dict[str, str]:
    """A request's details. A person knows a pitch, a wheel or a link by another name."""
    own = settings.joints[joint]
    if own.is_pitch:
        return {"joint": joint, "part": "robot"}
    is_link = list(settings.joints).index(joint) in settings.links
    if kind := "wheel" if own.wheel_diameter_m else "link" * is_link:
        return {"joint": joint, "part": joint if kind in joint else f"{joint} {kind}"}
    return {"joint": joint}


class Both:
    """A virtual rig's own hands do what is asked, and a person who rehearses is asked too."""

    def __init__(self, hands: Operator, person: Operator) -> None:
        self._hands, self._person = hands, person

    def ask(self, request: str, **details: str | int) -> None:
        self._hands.ask(request, **details)
        self._person.ask(request, **details)

    def done(self) -> bool:
        return self._person.done() and self._hands.done()
