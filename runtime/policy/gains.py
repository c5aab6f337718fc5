"""The gains of a designed controller, which its graph lets a host change while it runs."""

import numpy as np

from runtime.policy.file import Policy, metadata_of, network_of
from runtime.util import BadInput

MOST_TIMES = 3.0  # the designed gain. Nor may a gain change its sign, which no slip should do.


class Gains:
    """None are `designed` unless the graph takes changes. Any thread may `set` one."""

    def __init__(self, policy: Policy) -> None:
        metadata, count = metadata_of(policy), network_of(policy).gain_count
        motors, named = list(metadata.rig.settings.motors), {}
        try:
            for name, values in metadata.provenance["settings"]["gains"].items() if count else ():
                for motor, value in zip(motors, values, strict=True):
                    named[f"{name} for {motor}" if len(motors) > 1 else name] = float(value)
        except (AttributeError, LookupError, TypeError, ValueError):  # provenance is free in form
            named = {}
        self.designed: dict[str, float] = named if len(named) == count else {}
        self.values = dict(self.designed)
        self.changes = np.zeros((1, count), np.float32) if self.designed else None

    def range(self, name: str) -> tuple[float, float]:
        furthest = MOST_TIMES * self.designed[name]
        return min(furthest, 0.0), max(furthest, 0.0)

    def set(self, name: str, value: float) -> None:
        if name not in self.designed or self.changes is None:
            raise BadInput(f"This controller has no gain {name[:40]!r}.")
        low, high = self.range(name)
        if not low <= value <= high:
            raise BadInput(f"The gain {name} cannot be {value:g}; give {low:g} to {high:g}.")
        self.changes[0, list(self.designed).index(name)] = value - self.designed[name]
        self.values[name] = value
