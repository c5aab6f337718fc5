import importlib
import sys
from dataclasses import dataclass

import numpy as np

from sim import compiling
from sim.compiling import records

CALLER = """
from sim.compiling import compiled
from trial_callee import scaled

@compiled
def twice_scaled(x):
    return 2 * scaled(x)
"""
CALLEE = """
from trial_constants import FACTOR

def scaled(x):
    return {}
"""


@dataclass
class Part:
    size: float
    count: int
    is_on: bool


def test_records_take_their_types_from_the_annotations_and_not_from_the_values():
    table = records(Part, [Part(1, 2, True), Part(3, 4, False)], rows=3)
    table["size"][0] += 0.5
    assert table["size"].tolist() == [[1.5, 3.5], [1, 3], [1, 3]]
    assert [table[name].dtype for name in ("count", "is_on")] == [np.int64, bool]
    assert records(Part, []).dtype == table.dtype


def test_stored_code_is_used_again_until_a_callee_or_a_constant_changes(tmp_path, monkeypatch):
    modules = "trial_caller", "trial_callee", "trial_constants"
    monkeypatch.setattr(compiling, "PACKAGES", modules)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "trial_caller.py").write_text(CALLER)

    def as_a_new_process(body, factor):
        (tmp_path / "trial_callee.py").write_text(CALLEE.format(body))
        (tmp_path / "trial_constants.py").write_text(f"FACTOR = {factor}")
        compiling._source.cache_clear()
        importlib.invalidate_caches()
        result = importlib.import_module("trial_caller").twice_scaled(1)
        for name in modules:
            del sys.modules[name]
        return result, len(list(tmp_path.rglob("*.nbc")))

    assert as_a_new_process("FACTOR * x", 3) == (6, 1)
    assert as_a_new_process("FACTOR * x", 3) == (6, 1)
    assert as_a_new_process("FACTOR * x", 4) == (8, 2)
    assert as_a_new_process("FACTOR + x", 4) == (10, 3)
