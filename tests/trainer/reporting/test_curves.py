from pathlib import Path

import numpy as np
import pytest

from runtime.util.errors import BadInput
from trainer.reporting.curves import PROGRESS_FORMAT, curves_figure, read_curves, smoothed
from trainer.training.logs import LOG_FORMAT

SAMPLE = Path(__file__).parents[2] / "stored/1/run/progress.csv"
TEXT = SAMPLE.read_text()


def test_smoothing_takes_out_noise_and_neither_lags_nor_bends():
    ramp = np.linspace(0, 10, 200)
    np.testing.assert_allclose(smoothed(ramp), ramp, atol=1e-9)
    noise = np.random.default_rng(0).normal(size=200)
    assert np.std(smoothed(ramp + noise) - ramp) < 0.4
    assert smoothed(np.array([3.0])).tolist() == [3.0]


def test_runs_are_overlaid_whatever_columns_each_has():
    stored = read_curves(SAMPLE)
    adaptive = stored | {"range_width": np.ones(len(stored["steps"]))}
    axes = curves_figure({"a": stored, "_b $": adaptive}).axes
    lines = {axis.get_title("left").split()[0]: axis.lines for axis in axes}
    assert [line.get_alpha() for line in lines["Return,"]] == [0.25, None, 0.25, None]
    assert len(lines["Width"]) == 2
    assert PROGRESS_FORMAT == LOG_FORMAT


@pytest.mark.parametrize(
    "text", [TEXT + "999999,12.", TEXT.replace(",", ";").replace(".", ",").replace("\n", "\r\n")]
)
def test_a_cut_or_resaved_log_reads_like_the_original(tmp_path, text):
    (tmp_path / "progress.csv").write_text(text)
    np.testing.assert_equal(read_curves(tmp_path / "progress.csv"), read_curves(SAMPLE))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n8192,", "\n8191.5,", "line 2: its steps"),
        ("\n16384,", "\n,", "line 3: its steps"),
        (",1\n", ",2\n", "newer format"),
        ("steps,", "x,", "lacks the columns"),
    ],
)
def test_a_damaged_log_is_refused(tmp_path, old, new, message):
    (tmp_path / "progress.csv").write_text(TEXT.replace(old, new))
    with pytest.raises(BadInput, match=message):
        read_curves(tmp_path / "progress.csv")
