"""The terminal, with a bar for training."""

from collections.abc import Mapping

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from runtime.ui.terminal import LOG_EVERY_S, Terminal

FIGURES = {
    "steps": "{:,.0f} steps",
    "practice_return": "return {:.4g}",
    "practice_success_rate": "success {:.0%}",
    "range_width": "ranges x{:.2f}",
}


class TrainingBar(Terminal):
    """Shows the progress that has `max_steps`, and ends the bar at any other."""

    _bar: Progress | None = None
    _line_due_s = 0.0  # when stderr is no terminal

    def on_progress(self, values: Mapping[str, float]) -> None:
        if "max_steps" not in values:
            if self._bar:
                self._bar.stop()
            self._bar, self._line_due_s = None, 0.0
            return
        text = ", ".join(form.format(values[key]) for key, form in FIGURES.items() if key in values)
        if (console := Console(stderr=True, highlight=False)).is_terminal:
            self._bar = bar = self._bar or _started_bar(console, values["max_steps"])
            bar.update(bar.task_ids[0], completed=values["steps"], description=text)
        elif values["seconds"] >= self._line_due_s:
            self.on_message(f"Training: {text}")
            self._line_due_s = values["seconds"] + LOG_EVERY_S


def _started_bar(console: Console, max_steps: float) -> Progress:
    figures = TextColumn("{task.description}")
    columns = "Training", BarColumn(bar_width=16), figures, TimeElapsedColumn()
    bar = Progress(*columns, console=console, refresh_per_second=4, redirect_stdout=False)
    bar.add_task("", total=max_steps)
    bar.start()
    return bar
