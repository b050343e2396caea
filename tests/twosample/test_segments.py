import json

import numpy as np
import pandas as pd
import pytest

import fourierswarm as fs
from fourierswarm.render.json import to_json

QUICK = {"n_permutations": 199, "max_particles": 48, "random_state": 0}


def sales(rng, n=2000, n_regions=20):
    region = np.array([f"r{k}" for k in range(n_regions)])[rng.integers(n_regions, size=n)]
    return pd.DataFrame({"region": region, "price": rng.normal(50, 10, n), "size": rng.random(n)})


def test_a_change_in_one_segment_is_found_and_named(rng):
    a, b = sales(rng), sales(rng)
    b.loc[b.region == "r7", "price"] += 9

    result = fs.compare(a, b, by="region", **QUICK)
    assert (result.reject, result.culprits, len(result.segments)) == (True, ["price"], 20)
    assert result.segments.index[result.segments.pvalue <= 0.05].tolist() == ["r7"]
    assert result.segments.at["r7", "effect"] == pytest.approx(0.74, abs=0.08)  # Φ(0.9 / √2)
    assert repr(result).startswith("a and b differ in price, where region is 'r7'")
    assert "<td>r7</td>" in result.to_html()
    assert result.to_dict() == json.loads(to_json(result))
    assert result.to_dict()["segments"][0]["region"] == "r7"


def test_the_level_holds_for_all_the_segments_together(rng):
    results = [fs.compare(sales(rng, 600), sales(rng, 600), by="region", **QUICK) for _ in range(8)]
    assert sum(result.reject for result in results) <= 1


def test_a_column_of_single_people_has_no_segments(rng):
    with pytest.raises(ValueError, match="from 1 to 1,000 segments of five people"):
        fs.compare(sales(rng, 99), sales(rng, 99), by="price", **QUICK)
