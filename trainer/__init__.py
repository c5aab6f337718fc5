"""Learning a policy, exporting it and judging it."""

from typing import TYPE_CHECKING

from runtime.util.lazy import lazy_names

if TYPE_CHECKING:
    from trainer.api import (
        bringup,
        compare,
        design,
        evaluate,
        export,
        finetune,
        quantise,
        report,
        train,
    )

__all__ = [
    "bringup", "compare", "design", "evaluate", "export", "finetune", "quantise", "report", "train",
]  # fmt: skip
__getattr__ = lazy_names(__name__, **dict.fromkeys(__all__, "trainer.api"))
