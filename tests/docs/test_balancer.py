"""The script of docs/how-to/balancer.md sends what a board takes for its goals."""

import runpy
from unittest.mock import MagicMock

import pytest

from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.messages import TO_BOARD
from runtime import load_rig
from runtime.embedding.program import goal_scale
from tests.docs.pages import ROOT, write_files


def test_its_script_aims_at_a_curve_and_then_stands_still(tmp_path, monkeypatch):
    write_files((ROOT / "docs/how-to/balancer.md").read_text("utf-8"), tmp_path)
    monkeypatch.setattr("serial.Serial", opened := MagicMock())
    monkeypatch.setattr("time.sleep", MagicMock())
    monkeypatch.setattr("builtins.input", MagicMock())
    runpy.run_path(str(tmp_path / "drive.py"))

    writes = opened.return_value.__enter__.return_value.write.call_args_list
    aims = Codec(4, 2, TO_BOARD).decode(b"".join(call.args[0] for call in writes))
    settings = load_rig("balancer").settings
    task = settings.tasks["drive"]
    scales = [goal_scale(task, name, settings) for name in task.goals]
    setpoints = [aim.place / scales[aim.goal] for aim in aims]
    assert setpoints == pytest.approx([0.2, 0.5] * 12 + [0, 0], abs=1e-5)
