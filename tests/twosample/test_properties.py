import html
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import fourierswarm as fs
from fourierswarm.render.json import to_json

COLUMNS = {
    "float": lambda k: pd.Series(k * 0.37),
    "tiny": lambda k: pd.Series(k * 1e-300),
    "extreme": lambda k: pd.Series(np.array([-1e308, 1e308, np.inf, -np.inf, 0])[k % 5]),
    "half": lambda k: pd.Series(k, dtype="float16"),
    "unsigned": lambda k: pd.Series(k, dtype="uint64"),
    "nullable": lambda k: pd.Series(k % 3, dtype="Int8"),
    "decimal": lambda k: pd.Series([Decimal(int(n)) / 4 for n in k]),
    "flag": lambda k: pd.Series(k % 2 == 0),
    "category": lambda k: pd.Series(k % 40).map("c{}".format).astype("category"),
    "arrow": lambda k: pd.Series(k % 3).map("s{}".format).astype("string[pyarrow]"),
    "mixed": lambda k: pd.Series([[1, "a", (2,), [3]][n % 4] for n in k]),
    "date": lambda k: pd.Series(pd.to_datetime(k, unit="D", utc=True)),
    "duration": lambda k: pd.Series(pd.to_timedelta(k, unit="s")),
}


@pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
@settings(max_examples=30, phases=[Phase.generate])
@given(
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=3, unique=True),
    sizes=st.tuples(*[st.sampled_from([2, 3, 9, 70])] * 2),
    levels=st.tuples(*[st.sampled_from([1, 2, 100])] * 2),
    gaps=st.tuples(*[st.sampled_from([0, 0.4, 1])] * 2),
)
def test_any_two_tables_give_a_whole_result_either_way_round(kinds, sizes, levels, gaps):
    rng = np.random.default_rng(0)
    a, b = (
        pd.DataFrame(
            {
                kind: COLUMNS[kind](rng.integers(count, size=n)).mask(rng.random(n) < gap)
                for kind in kinds
            }
        )
        for n, count, gap in zip(sizes, levels, gaps, strict=True)
    )
    options = {
        "columns": kinds,
        "n_permutations": 49,
        "max_particles": 16,
        "level": 0.2,
        "random_state": 0,
    }
    result = fs.compare(a, b, **options)
    assert 0 < result.pvalue == fs.compare(b, a, **options).pvalue <= 1
    assert 0 <= result.effect_interval[0] <= result.effect <= result.effect_interval[1] <= 1
    assert sorted(row["column"] for row in json.loads(to_json(result))["columns"]) == sorted(kinds)
    assert repr(result).splitlines()[0] in html.unescape(result.to_html())
