"""`poise compare`: several policies through the same manoeuvres, on one page."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from runtime.control.run import PolicyRun
from runtime.control.session import Session
from runtime.faults import RigFault
from runtime.link.ports import is_real, open_to_run, rig_on
from runtime.policy.compatibility import check_policy, own_task, refuse_virtual_policy
from runtime.policy.file import Policy
from runtime.policy.function import names_function
from runtime.recording.reader import Recording
from runtime.rig import Rig, load_rig
from runtime.robot.operator import Operator
from runtime.sinks import LOG, Sink
from runtime.ui.html import Shown, framed, page, tag
from runtime.util import BadInput, write_atomically
from runtime.util.files import check_writable
from trainer.evaluation.episodes import FINAL_EPISODES, evaluate_policy
from trainer.evaluation.formatting import Row, text_table
from trainer.evaluation.manoeuvres import SHOVE_S, Manoeuvres, ManoeuvringAgent
from trainer.reporting.performance import MEANING, Performance, performances, typical
from trainer.reporting.policy import rows_table
from trainer.reporting.zoomable import ZOOM_HINT, plotting_script, zoomable_plot

MOST_POLICIES, SIMULATED_EPISODES = 8, 3
SHOVE_MEANING = (
    f"A shove is a share of the motor's range, for {1000 * SHOVE_S:g} ms, and is survived if the "
    "rig stays on target. Each figure is the median over the episodes."
)


@dataclass
class Entry:
    """One policy's episodes."""

    policy: Path
    logs: list[Path] = field(default_factory=list)
    episodes: list[Performance] = field(default_factory=list)
    largest_shoves: list[float | None] = field(default_factory=list)
    success_rate: float | None = None  # on randomised rigs, if the comparison is simulated

    def cells(self, rig: Rig) -> Row:
        shoves = [shove for shove in self.largest_shoves if shove is not None]
        cells = {
            "Success": f"{sum(bool(e.success) for e in self.episodes)} of {len(self.episodes)}"
        }
        if self.success_rate is not None:
            cells[f"Success on {FINAL_EPISODES} rigs"] = f"{self.success_rate:.1%}"
        largest = f"{np.median(shoves):.2f}" if shoves else "-"
        return cells | typical(self.episodes).cells(rig) | {"Largest shove": largest}


@dataclass
class CompareResult(Shown):
    report: Path
    simulated: bool
    policies: list[Entry]
    table: list[Row] = field(default_factory=list)
    error: str | None = None
    fault: str | None = None

    def summary(self) -> str:
        if not self.table:
            return "No episode was finished."
        kind = "simulated" if self.simulated else "from the rig"
        return f"{text_table(self.table)}\n\nEvery figure is {kind}. Wrote {self.report}."

    def _repr_html_(self) -> str:
        return framed(self.report) if self.table and not self.error else super()._repr_html_()


def compare(
    policies: Sequence[Path],
    rig: str | os.PathLike[str] | Rig,
    *,
    out: Path,
    episodes: int | None = None,
    seed: int = 0,
    port: str | None = None,
    uncalibrated: bool = False,
    sink: Sink = LOG,
    operator: Operator | None = None,
    confirm: bool = False,
) -> CompareResult:
    """With no port, each episode has another simulated rig, which is the same for all policies."""
    on_rig = port is not None and is_real(port)
    loaded = rig_on(port, load_rig(rig)) if port else load_rig(rig)
    opened = _checked(list(dict.fromkeys(policies)), loaded, on_rig and not uncalibrated, sink)
    check_writable(out / "compare.html")
    result = CompareResult(out / "compare.html", not on_rig, [Entry(path) for path in opened])
    # An episode ends at its first trip, so that none begins again at another time than the rest.
    safety = replace(loaded.settings.safety, max_resets=0)
    loaded = replace(loaded, settings=replace(loaded.settings, safety=safety))
    try:
        # In turn, so that a motor that warms up favours none.
        for episode in range(episodes or (1 if port else SIMULATED_EPISODES)):
            for number, entry in enumerate(result.policies, 1):
                sink.on_message(f"Episode {episode + 1}: {entry.policy}")
                name = re.sub(r"\W+", "-", entry.policy.stem)[:40]
                device = open_to_run(port or f"virtual:seed={seed + episode}", loaded, uncalibrated)
                session = Session(
                    loaded, device, sink if port else Sink(), operator, confirm and on_rig
                )
                log, confirm = out / f"{number}-{name}-{episode + 1}.csv", False
                _play(opened[entry.policy], loaded, session, log, entry)
        for entry in () if port else result.policies:
            entry.success_rate = evaluate_policy(
                opened[entry.policy], loaded, seed=seed
            ).success_rate
    except KeyboardInterrupt:
        result.error = "Interrupted."
    except RigFault as fault:
        result.error, result.fault = str(fault), fault.name
    _write(result, loaded)
    return result


def _checked(paths: list[Path], rig: Rig, must_be_real: bool, sink: Sink) -> dict[Path, Policy]:
    if not paths:
        raise BadInput("Name the policies to compare.")
    for path in filter(names_function, paths):
        raise BadInput(f"{path} is a function, and only policies are compared; use `poise eval`.")
    if len(paths) > MOST_POLICIES:
        raise BadInput(f"At most {MOST_POLICIES} policies can be compared at once; give fewer.")
    policies = {path: Policy(path) for path in paths}
    for path, policy in policies.items():
        if must_be_real:
            refuse_virtual_policy(policy)
        if policy.task != policies[paths[0]].task:
            raise BadInput(
                f"{path} is for the task {policy.task}, and {paths[0]} for "
                f"{policies[paths[0]].task}; compare policies of one task."
            )
        for warning in check_policy(policy, rig):
            sink.on_warning(f"{path}: {warning}")
    return policies


def _play(policy: Policy, rig: Rig, session: Session, log: Path, entry: Entry) -> None:
    plan = Manoeuvres(rig, task := own_task(policy, rig))
    run = PolicyRun(policy, rig, Sink(), agent=partial(ManoeuvringAgent, plan))
    joints = {plan.joint: rig.settings.joints[plan.joint].unit} if plan.joint else {}
    try:
        with session.connected():
            session.record_to(log, run.setpoints.units | joints)
            run.play(session)
    except RigFault as fault:
        if fault.name != "too_many_resets":
            raise
    entry.logs.append(log)
    entry.episodes += performances(Recording(log), rig, task, plan.shoves_at_s)
    entry.largest_shoves.append(plan.largest_shove)


def _write(result: CompareResult, rig: Rig) -> None:
    """With whatever episodes were finished."""
    entries = {str(entry.policy): entry for entry in result.policies if entry.episodes}
    if not entries:
        return
    columns = {label: entry.cells(rig) for label, entry in entries.items()}
    figures = dict.fromkeys(figure for cells in columns.values() for figure in cells)
    result.table = [
        {"": f} | {label: c.get(f, "-") for label, c in columns.items()} for f in figures
    ]
    parts = [
        tag("p", f"On {'simulated rigs like' if result.simulated else 'the rig'} {rig.name}."),
        rows_table(result.table) + tag("small", f"{MEANING} {SHOVE_MEANING}"),
        plotting_script(),
    ]
    for n in range(min(*(len(entry.logs) for entry in entries.values()), SIMULATED_EPISODES)):
        recordings = {label: Recording(entry.logs[n]) for label, entry in entries.items()}
        plot = zoomable_plot(recordings, rig.settings, f"episode-{n}")
        parts.append(tag("h2", f"Episode {n + 1}") + plot + tag("small", ZOOM_HINT))
    write_atomically(result.report, page("Poise comparison", parts))
