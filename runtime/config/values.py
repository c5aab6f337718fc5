"""The kinds of value that stand in rig.toml."""

from typing import Annotated

from msgspec import Meta

# Names become CSV columns and feature names, so they are plain words.
_NAME = Meta(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,31}\Z", description="up to 32 letters, digits and _")
Name = Annotated[str, _NAME]
Positive = Annotated[float, Meta(ge=1e-9, le=1e9)]
NonNegative = Annotated[float, Meta(ge=0, le=1e9)]
Share = Annotated[float, Meta(ge=0, le=1)]
Duty = Annotated[float, Meta(ge=0.01, le=1)]
MAX_DEAD_BAND = 0.5
DeadBand = Annotated[float, Meta(ge=0, le=MAX_DEAD_BAND)]
Degrees = Annotated[float, Meta(gt=0, le=180)]
