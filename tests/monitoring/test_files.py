"""Monitors that each format's release saved go on as they did then. Never make these again."""

import pandas as pd
import pytest

import fourierswarm as fs
from tests.test_storage import FIXTURES


def test_format_2_with_periods_texts_and_a_target(tmp_path):
    fs.load(FIXTURES / "monitor-periods-2.safetensors").save(tmp_path / "state")
    monitor = fs.load(tmp_path / "state")
    assert monitor.history["schema"].tolist() == ["", "town is missing", ""]
    batch = pd.read_csv(FIXTURES / "monitor-periods-2.csv")
    score, impact = batch.pop("score")[0], batch.pop("impact")[0]
    check = monitor.update(batch)
    assert (check.score, check.impact) == pytest.approx((score, impact), rel=1e-2)
    assert (check.culprits, check.since) == (["size"], 3)
    assert "unit changed: × 100" in monitor.to_html()


def test_format_3_with_segments_and_labels_to_come():
    monitor, batch = (
        fs.load(FIXTURES / "monitor-3.safetensors"),
        pd.read_csv(FIXTURES / "monitor-3.csv"),
    )
    score = batch.pop("score")[0]
    (check,) = monitor.add_labels(batch)
    accuracy = ((batch.p >= 0.5) == (batch.churned == "left")).mean()
    assert (check.batch_id, check.performance.at["accuracy", "observed"]) == ("w6", accuracy)
    check = monitor.update(batch.assign(week=7).eval("usage = usage * 100"))
    assert check.score == pytest.approx(score, rel=1e-3)
