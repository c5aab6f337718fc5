"""`poise embed`."""

from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path

from firmware_protocol.targets.budget import Shape
from firmware_protocol.targets.build import build_image
from runtime.api.flash import FlashResult, deliver, usable_port, using_toolchain
from runtime.embedding.checks import check_budget, check_evaluation, check_image, program_for
from runtime.embedding.export import c_file
from runtime.embedding.program import budget_of, goal_scale
from runtime.embedding.standalone import is_stood_up, standalone_config
from runtime.link.ports import uncalibrated_message
from runtime.policy.compatibility import check_policy, own_task, refuse_virtual_policy
from runtime.policy.file import Policy, metadata_of, original_of
from runtime.rig import Rig, load_rig
from runtime.rig.board_setup import wiring_of
from runtime.rig.loader import as_real
from runtime.sinks import LOG, Sink
from runtime.util import BadInput, write_atomically
from runtime.util.extras import needing_extra

_AUTOSTART = "Stand clear: it starts by itself after every power-up or reset, this one too."
_STOOD_UP = "Switch it on lying down. It starts whenever it is stood up and held still."
_BUTTON = "Start it with its button, or with `poise run --on-board`."
_HOST = "Start it with `poise run --on-board`. To need no host, give it a safety.start_pin."


def embed(
    policy_path: Path,
    rig_name: str,
    *,
    port: str | None,
    hex_path: Path | None,
    c_path: Path | None,
    autostart: bool,
    uncalibrated: bool,
    sink: Sink = LOG,
) -> FlashResult:
    rig, policy = as_real(load_rig(rig_name)), Policy(policy_path)
    if not uncalibrated:  # a file, too, ends up on a real board
        refuse_virtual_policy(policy)
    for warning in check_policy(policy, rig):
        sink.on_warning(warning)
    settings, task = rig.settings, metadata_of(policy).spec.task
    wiring = wiring_of(settings, rig.folder)
    uploads, standalone = not (hex_path or c_path), None
    stood_up = is_stood_up(settings, own_task(policy, rig)) and not wiring.start
    autostart |= stood_up
    if (uploads or hex_path) and (autostart or wiring.start):
        standalone = standalone_config(settings, own_task(policy, rig), task, autostart)
    if port and not uploads:
        sink.on_warning(f"--hex and --c only write files, so nothing is uploaded to {port}.")
    port = usable_port(port, wiring) if uploads else None
    if standalone and not (rig.calibrated or uncalibrated):  # no host will refuse it later
        if uploads:
            raise BadInput(uncalibrated_message(rig))
        sink.on_warning(uncalibrated_message(rig))
    if not metadata_of(policy).quantised:
        policy_path, policy = _quantised(policy_path, policy, rig, sink)
    program, stored = program_for(policy, rig), metadata_of(policy).quantised
    assert stored
    check_evaluation(policy)
    result = FlashResult({"board": wiring.board, "port": port, "hex": hex_path, "c": c_path})
    result.facts |= {"policy": policy_path, "success_rate": stored.success_rate}
    result.lines.append(f"In integers it succeeds on {stored.success_rate:.1%} of simulated rigs.")
    if uploads or hex_path:
        check_budget(program, rig)
        step_ms = budget_of(settings).step_ms(Shape.of(program))
        result.facts |= {"step_ms": step_ms, "standalone": bool(standalone)}
        result.lines.append(f"A step takes at most {step_ms:g} ms.")
        with using_toolchain():
            image = build_image(wiring, program, standalone)
            check_image(image, rig)
            deliver(image, wiring, result, sink)
        starting = _AUTOSTART if autostart else _BUTTON if standalone else _HOST
        result.lines.append(_STOOD_UP if stood_up else starting)
        scales = {name: goal_scale(task, name, settings) for name in task.goals}
        if standalone and scales:
            result.facts["goal_scales"] = scales
            each = (
                f"{g} is {name}, {scales[name]:.7g} for 1 {goal.unit}"
                for g, (name, goal) in enumerate(task.goals.items())
            )
            result.lines.append(f"It takes goals over serial: goal {'; goal '.join(each)}.")
        for name, joint in settings.joints.items():
            if standalone and joint.home == "here" and joint.travel:
                result.lines.append(f"Put the {name} in the middle by hand before each start.")
    if c_path:
        write_atomically(c_path, c_file(program, task, settings))
        result.lines.append(f"Wrote {c_path}.")
    return result


def _quantised(path: Path, policy: Policy, rig: Rig, sink: Sink) -> tuple[Path, Policy]:
    """Beside the original, where an earlier call may have left it already."""
    path = path / "policy.onnx" if path.is_dir() else path
    out = path.with_name(f"{path.stem}.quantised.onnx")
    with suppress(BadInput):
        if original_of(earlier := Policy(out)) == original_of(policy):
            check_budget(program_for(earlier, rig), rig)
            check_evaluation(earlier)
            sink.on_message(f"Using {out}, which was quantised from it.")
            return out, earlier
    with needing_extra("The policy is not quantised yet, and quantising"):
        quantise = entry_points(group="poise.tools")["quantise"].load()
    quantise(path, rig, out, sink=sink)
    sink.on_message(f"Quantised it into {out}.")
    return out, Policy(out)
