import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_iris

import fourierswarm as fs


def test_changes_of_three_kinds_are_placed_and_blamed(rng):
    x, y, noise = rng.standard_normal((3, 6000))
    row = np.arange(6000)
    table = {
        "x": x,
        "y": np.where(row < 4500, x + y / 2, rng.permutation(x + y / 2)),
        "size": np.exp(noise / 4) * np.where(row < 1234, 1, 100),
        "town": np.where(rng.random(6000) < 0.5, "Oslo", np.where(row < 3001, "Lima", "Pune")),
    }
    found = fs.find_changes(table, random_state=0)
    assert (np.abs(found["position"] - [1234, 3001, 4500]) <= [0, 4, 25]).all()
    assert found["culprits"].tolist()[:2] == [["size"], ["town"]]
    assert found["culprits"][2] in (["x"], ["y"])
    assert "× 100" in found["change"][0]
    assert (found["pvalue"] < 1e-3).all()


def test_the_species_of_iris_are_found():
    positions = fs.find_changes(load_iris().data, random_state=0)["position"]
    np.testing.assert_allclose(positions, [50, 100], atol=2)


def test_false_changes_keep_to_the_level(rng):
    tables = (np.c_[rng.lognormal(size=60), rng.random(60) < 0.1] for _ in range(40))
    found = [len(fs.find_changes(each, level=0.2, random_state=0)) > 0 for each in tables]
    assert 2 <= sum(found) <= 14  # the binomial's 0.2% and 99% points


def test_time_sorts_the_rows_and_allows_for_their_dependence(rng):
    wander = lfilter([1], [1, -0.9], rng.standard_normal(8000))
    times = pd.date_range("2024-01-01", periods=8000, freq="h")
    table = pd.DataFrame({"x": wander + 6 * (np.arange(8000) >= 5000), "when": times})
    found = fs.find_changes(table.sample(frac=1, random_state=0), time="when", random_state=0)
    (position,) = found["position"]
    assert abs(position - 5000) < 40
    assert found["time"][0] == times[position]
    with pytest.warns(fs.Notice, match="serially dependent"):
        assert len(fs.find_changes(table["x"][:1000], random_state=0)) > 1


def test_no_change_gives_an_empty_table_with_the_same_columns():
    found = fs.find_changes({"a": [1.0] * 50}, random_state=0)
    assert found.empty
    assert list(found) == ["position", "pvalue", "culprits", "change"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 0}, "between 0 and 1"),
        ({"time": "town"}, "time must hold numbers"),
        ({"time": "gappy"}, "time is missing in row 2"),
        ({"columns": "tonw"}, "did you mean"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fs.find_changes({"town": ["Oslo", "Lima"] * 10, "gappy": [1, None] * 10}, **options)
