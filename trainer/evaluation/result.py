"""What `poise eval` found."""

from typing import Any

from runtime.sinks import LOG, Sink
from runtime.ui.html import Shown, table, tag
from trainer.evaluation import formatting
from trainer.evaluation.assessment import Assessment
from trainer.evaluation.video import watch


class Evaluation(Shown):
    """`figures` holds all that `poise eval --json` prints."""

    def __init__(self, assessment: Assessment) -> None:
        self._assessment, scores = assessment, assessment.policy
        self.success_rate, self.mean_return = scores.reported_rate, scores.mean_return
        gif = {"gif": assessment.gif} if scores.on_rig or assessment.gif else {}
        self.figures: dict[str, Any] = assessment.as_dict() | gif

    def summary(self) -> str:
        return formatting.summary(self._assessment)

    def __repr__(self) -> str:
        return f"<Evaluation: {formatting.headline(self._assessment)}>"

    def _repr_html_(self) -> str:
        found = self._assessment
        parts = [tag("p", formatting.headline(found)), _table(formatting.score_rows(found))]
        if found.margins is not None:
            parts.append(tag("p", formatting.margins_verdict(found.margins)))
        if found.margins:
            parts.append(_table(formatting.margin_rows(found.margins)))
        return "".join(parts)


def show_episodes(evaluation: Evaluation, sink: Sink = LOG) -> None:
    watch(evaluation._assessment, sink)


def _table(rows: list[formatting.Row]) -> str:
    return table(list(rows[0]), [list(row.values()) for row in rows])
