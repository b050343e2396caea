import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import fourierswarm as fs

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")


def table(rng, n=600):
    x = rng.standard_normal((n, 2))
    label = np.where(x[:, 0] > 0, "<b>up</b>", "down")
    return pd.DataFrame({"x": x[:, 0], "y$": x[:, 1], "label": label, "id": rng.permutation(n)})


def test_a_known_shift_gives_the_detector_its_auc_and_is_named(rng):
    shifted = table(rng).assign(**{"y$": rng.normal(2, 1, 600)})
    result = fs.evaluate_table(
        table(rng), shifted, held_out=table(rng), target="label", random_state=0
    )
    assert -0.06 < result.generated.detector - ndtr(2 / 2**0.5) < 0.02  # the best possible
    assert result.floor.detector == pytest.approx(0.5, abs=0.06)
    assert result.generated.utility > 0.99
    assert (result.generated.copies, result.comparison.columns.index[0]) == (0, "y$")
    page = result.to_html()
    assert "<b>up</b>" not in page
    assert page.count("<img") >= 5
    assert "guarantee of privacy" in page + repr(result)


def test_copies_and_near_copies_are_caught(rng):
    real = table(rng)
    made = pd.concat([real[:150], real[150:].assign(x=real.x[150:] + 1e-3)]).iloc[:, ::-1]
    result = fs.evaluate_table(real, made, held_out=table(rng), random_state=0)
    assert (result.generated.copies, result.floor.copies) == (0.25, 0)
    assert result.nearer_to_training > 0.98
    assert result.generated.nearest_distance < result.floor.nearest_distance / 10


def test_without_held_out_rows_a_real_row_is_not_its_own_copy(rng):
    real = table(rng)
    shuffled = real.apply(lambda column: rng.permutation(column))
    result = fs.evaluate_table(real, shuffled, target="x", random_state=0)
    assert (result.floor.copies, result.nearer_to_training) == (0, None)
    assert result.floor.nearest_distance > 0
    assert result.generated.utility < 0.1 < 0.4 < result.floor.utility


def test_dates_that_differ_are_told_as_dates(rng):
    def dated(first):
        days = rng.permutation(np.resize(pd.date_range(first, periods=201), 603))
        return table(rng, 603).assign(day=pd.Series(days).dt.strftime("%Y-%m-%d"))

    real, late = dated("2024-01-01"), dated("2024-03-01")
    result = fs.evaluate_table(real, late, held_out=dated("2024-01-01"), random_state=0)
    assert result.comparison.columns.change["day"] == "median 2024-04-10 → 2024-06-09"
    assert "2024-06-09" in result.to_html()


def test_a_missing_column_is_named(rng):
    with pytest.raises(ValueError, match="'x' is missing from the generated rows"):
        fs.evaluate_table(table(rng), table(rng).drop(columns="x"))
