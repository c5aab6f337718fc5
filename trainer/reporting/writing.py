"""A whole report, from the paths given to the page written."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runtime.policy.file import metadata_of
from runtime.rig import Rig, load_rig
from runtime.sinks import LOG, Sink
from runtime.ui.html import Shown, chart, framed, page, tag
from runtime.util import BadInput
from runtime.util.files import check_output, write_atomically
from sim.render.renderers import CannotRender
from trainer.evaluation.assessment import Assessment, assess
from trainer.evaluation.episodes import FINAL_EPISODES, RigEvaluator, evaluator_of
from trainer.evaluation.formatting import Row, score_cells
from trainer.evaluation.video import Film
from trainer.reporting.curves import curves_figure
from trainer.reporting.policy import gym_policy_parts, policy_parts, rows_table
from trainer.reporting.recording import recording_section
from trainer.reporting.settings import settings_parts
from trainer.reporting.sources import RunFolder, read_sources, rig_of
from trainer.reporting.zoomable import plotting_script


@dataclass(frozen=True)
class ReportResult(Shown):
    report: Path
    runs: list[dict[str, Any]]
    recordings: list[dict[str, Any]]

    def summary(self) -> str:
        return f"Wrote {self.report}."

    def _repr_html_(self) -> str:
        return framed(self.report)


def write_report(
    paths: Sequence[Path],
    out: Path | None,
    rig: str | os.PathLike[str] | Rig | None,
    margins: bool,
    sink: Sink = LOG,
) -> ReportResult:
    """Every input is checked before the long work begins."""
    if not paths:
        raise BadInput("Name a run's folder, or a recording.")
    out, named = _checked_output(paths, out), load_rig(rig) if rig else None
    runs, recordings = read_sources(paths)
    evaluators = {
        run.path: evaluator_of(run.policy, named) for run in runs if run.policy and not run.on_gym
    }
    rigs = [rig_of(recording, named, runs) for recording in recordings]
    result = ReportResult(out, [], [])
    assessments: dict[Path, Assessment] = {}
    sections: list[str] = []

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # of a name, in a chart's legend
        for path, evaluator in evaluators.items():
            sink.on_message(f"Evaluating {path}")
            sections.append(tag("h2", f"Policy {path}"))
            try:
                assessments[path], video = _assessed(evaluator, margins, sink)
            except BadInput as error:  # its task or model needs the rig's folder
                sink.on_warning(f"{path} was not evaluated. {error}")
                sections.append(tag("mark", f"Not evaluated. {error}"))
            else:
                sections += policy_parts(assessments[path], video)
        for run in runs:
            if metadata := run.on_gym:
                sections += [tag("h2", f"Policy {run.path}"), *gym_policy_parts(metadata)]
        sections += [plotting_script()] if recordings else []
        for n, (recording, (its_rig, source)) in enumerate(zip(recordings, rigs, strict=True)):
            sink.on_message(f"Plotting {recording.path}")
            if its_rig is None:
                sink.on_warning("its rig is unknown; for the model's prediction, add --rig RIG.")
            parts, figures = recording_section(recording, its_rig, source, f"recording-{n}")
            sections += parts
            result.recordings.append(figures)
        write_atomically(out, page("Poise report", [*_overview(runs, assessments), *sections]))

    for run in runs:
        steps = int(run.curves["steps"][-1]) if run.curves else None
        evaluation = assessments[run.path].as_dict() if run.path in assessments else None
        result.runs.append({"path": run.path, "steps": steps, "evaluation": evaluation})
    return result


def _checked_output(paths: Sequence[Path], out: Path | None) -> Path:
    for path in (path for path in paths if not os.path.exists(path)):  # noqa: PTH110  (never raises)
        raise BadInput(f"There is no {path}; give a run's folder, or a recording.")
    if out is None and len(paths) == 1:
        out = paths[0] / "report.html" if paths[0].is_dir() else paths[0].with_suffix(".html")
    check_output(out := out or Path("report.html"), "--out", ".html", ".htm")
    return out


def _assessed(evaluator: RigEvaluator, margins: bool, sink: Sink) -> tuple[Assessment, bytes | str]:
    """With a GIF, or else why there is none."""
    with closing(Film(evaluator.rig)) as film:
        gif = film.shoot(evaluator, seed=0)
        assessment = assess(evaluator, FINAL_EPISODES, 0, margins, sink)
        try:
            return assessment, gif.result()
        except CannotRender as error:
            sink.on_warning(f"the report has no GIF. {error}")
            return assessment, f"No GIF. {error}"


def _overview(runs: Sequence[RunFolder], assessments: dict[Path, Assessment]) -> Iterator[str]:
    if assessments:
        yield rows_table([_overview_row(path, found) for path, found in assessments.items()])
        yield tag("small", "Every figure of a run is simulated, on rigs that training never drew.")
    if curves := {str(run.path): run.curves for run in runs if run.curves}:
        yield tag("h2", "Learning")
        yield chart(curves_figure(curves), "Learning curves")
        yield tag(
            "small",
            "Smoothed, over the raw values in faint lines. Training episodes are short, start "
            "anywhere and explore, so their scores differ from a policy's evaluation.",
        )
    metadata = {str(run.path): run.on_gym or metadata_of(run.policy) for run in runs if run.policy}
    if metadata:
        yield tag("h2", "Settings")
        yield from settings_parts(metadata)


def _overview_row(path: Path, assessment: Assessment) -> Row:
    cells, margins = score_cells(assessment.policy.as_dict()), assessment.margins
    del cells["Length (s)"]
    weakest = margins[0].name if margins and margins[0].room < float("inf") else "-"
    return {"Run": str(path), **cells, "Weakest margin": weakest}
