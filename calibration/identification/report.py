"""One HTML page, with nothing beside it: the verdict, the predictions and the estimates."""

import numpy as np
from matplotlib.figure import Figure
from msgspec.structs import asdict

from calibration.identification.description import Row, guessed_units, notes_on
from calibration.identification.fit.pipeline import FitResult
from calibration.identification.fit.validation import Validation
from calibration.identification.model.windows import Windows
from runtime.rig import Rig, Settings
from runtime.rig.identified import Identified
from runtime.sinks import Prediction
from runtime.ui.html import chart, page, table, tag
from runtime.util.arrays import Floats

SHOWN_WINDOWS, SHOWN_S = 40, 20.0


def report_html(rig: Rig, fit_result: FitResult, estimates: Identified, rows: list[Row]) -> str:
    verdict = "a fit with guessed units" if guessed_units(fit_result) else "a good fit"
    title = f"{rig.name}: {'a poor fit' if fit_result.problems else verdict}"
    fitted = ", ".join(estimates.fit["logs"])
    tested = estimates.fit["test"] or "a quarter of that, which the fit never saw"
    ranges = [
        (key, str(list(getattr(rig.settings.randomise, key))), str(list(pair)))
        for key, pair in asdict(estimates.randomise).items()
        if pair
    ]
    parts = [
        *(tag("p", problem) for problem in fit_result.problems),
        tag("p", f"Fitted to {fitted}. Tested on {tested}."),
        *(tag("p", note) for note in notes_on(fit_result)),
        tag("h2", "Measured and predicted motion"),
        prediction_chart(fit_result.trial, rig.settings, end_to_end=True),
        error_table(fit_result.trial, fit_result.judged, fit_result.horizon_s, rig.settings),
        tag("h2", "Estimates"),
        tag(
            "p",
            "Motion shows only some combinations of these, such as force over mass. The rest "
            "stays near the rig's files: it predicts well, but is no measurement.",
        ),
        table(["Parameter", "Before", "Estimate", "Decided by"], rows),
        tag("h2", "Ranges for training"),
        table(["Key", "In rig.toml", "From this fit"], ranges),
    ]
    return page(title, parts)


def error_table(trial: Validation, judged: Validation, horizon_s: float, settings: Settings) -> str:
    errors = zip(settings.joints.items(), trial.rms, judged.unexplained, trial.logged, strict=True)
    rows = [
        (name, f"{rms:.3g} {joint.unit}", f"{share:.0%}" if share < 10 else "")
        for (name, joint), rms, share, logged in errors
        if logged
    ]
    return table(["Joint", f"RMS error over {horizon_s:g} s", "Motion missed"], rows)


def _shown(windows: Windows) -> np.ndarray:
    """Of the windows that do not overlap, the run with the most motion."""
    ends_s = windows.begin_s + windows.time_s.max(axis=1) - 1e-6
    apart = [0]
    for w in range(1, len(windows)):
        last = apart[-1]
        if windows.segment[w] != windows.segment[last] or windows.begin_s[w] > ends_s[last]:
            apart.append(w)
    count = int(np.clip(SHOWN_S / windows.time_s.max(), 1, min(SHOWN_WINDOWS, len(apart))))
    first = int(np.convolve(windows.liveliness[apart], np.ones(count), "valid").argmax())
    return np.array(apart[first : first + count])


def _speeds(positions: Floats, time_s: Floats) -> Floats:
    """By window. One that is padded repeats its last sample, and so its last speed."""
    steps_s = np.gradient(time_s, axis=1)
    last = np.maximum.accumulate(np.where(steps_s > 0, np.arange(time_s.shape[1]), 0), axis=1)
    speeds = np.gradient(positions, axis=1) / np.where(steps_s > 0, steps_s, 1)
    return np.take_along_axis(speeds, last, axis=1)


def predictions(validation: Validation, settings: Settings, end_to_end: bool) -> list[Prediction]:
    """Its liveliest part. `end_to_end` closes the gaps between the windows."""
    windows, shown = validation.windows, _shown(validation.windows)
    if not end_to_end:  # the next segment may be minutes later
        segments = windows.segment[shown]
        shown = shown[segments == np.bincount(segments, windows.liveliness[shown]).argmax()]
    lengths_s = windows.time_s[shown].max(axis=1)
    begin_s = np.cumsum(lengths_s) - lengths_s if end_to_end else windows.begin_s[shown]
    time_s = begin_s[:, None] + windows.time_s[shown]
    found = []
    for j, (name, joint) in enumerate(settings.joints.items()):
        measured, predicted = windows.positions[shown, :, j], validation.predicted[shown, :, j]
        unit = str(joint.unit)
        if joint.home == "none":  # its angle means nothing
            measured, predicted = _speeds(measured, time_s), _speeds(predicted, time_s)
            unit += "/s"
        if validation.logged[j]:
            found.append(Prediction(name, unit, time_s, measured, predicted))
    return found


def prediction_chart(validation: Validation, settings: Settings, end_to_end: bool) -> str:
    logged = predictions(validation, settings, end_to_end)
    figure = Figure(figsize=(10, 0.6 + 3.0 * len(logged)), layout="constrained")
    heights = [2.5, 1] * len(logged)
    axes = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    for joint, (motion, error) in zip(logged, axes.reshape(-1, 2), strict=True):
        name, unit, time_s, measured, predicted = joint
        lines = motion.plot(time_s.T, measured.T, color="0.65", linewidth=3)[:1]
        margin = 0.15 * np.ptp(measured) + 1e-3  # a prediction that runs away leaves the picture
        motion.set_ylim(measured.min() - margin, measured.max() + margin)
        lines += motion.plot(time_s.T, predicted.T, color="tab:blue", linewidth=1.2)[:1]
        motion.plot(time_s[:, 0], measured[:, 0], ".", color="tab:blue")
        motion.set_ylabel(f"{name} ({unit})")
        error.plot(time_s.T, (predicted - measured).T, color="tab:red", linewidth=1)
        error.set_ylabel(f"error ({unit})")
    axes[-1].set_xlabel("held-out windows, end to end (s)" if end_to_end else "time (s)")
    figure.legend(lines, ["measured", "predicted"], loc="outside upper center", ncols=2)
    caption = tag("p", "Each prediction starts at a dot, and then has only the commands to go by.")
    return caption + chart(figure, "Measured and predicted positions")
