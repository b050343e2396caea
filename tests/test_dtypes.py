"""Every dtype, with and without gaps, goes through every use, and its values count there."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import fourierswarm as fs
from tests.columns.dtypes import DTYPES, column_of

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
N_ROWS = 300
N_TABLES = 3  # among which the explicit examples deal out all the dtypes


def with_every_dtype(test):
    for start in range(N_TABLES):
        for gaps in (False, True):
            test = example(dtypes=list(DTYPES)[start::N_TABLES], gaps=gaps)(test)
    return test


def table_of(dtypes, u, gaps):
    """Column j has the j-th dtype, and rises with column j of `u`."""
    columns = zip(dtypes, u.T, strict=True)
    return pd.DataFrame({dtype: column_of(dtype, values, gaps) for dtype, values in columns})


def reloaded(model, folder):
    model.save(folder / "model")
    return fs.load(folder / "model")


@settings(max_examples=2)
@with_every_dtype
@given(
    dtypes=st.lists(st.sampled_from(list(DTYPES)), min_size=2, max_size=4, unique=True),
    gaps=st.booleans(),
)
def test_every_dtype_counts_in_every_use(tmp_path_factory, dtypes, gaps):
    folder = tmp_path_factory.mktemp("models")
    u, fresh = np.random.default_rng(0).uniform(size=(2, N_ROWS, len(dtypes)))
    table = table_of(dtypes, u, gaps)

    result = fs.compare(table, table_of(dtypes, fresh**3, gaps), columns=dtypes, random_state=0)
    assert set(result.columns.index[result.columns["pvalue"] <= 0.05]) == set(dtypes)

    regressor = fs.ParticleRegressor(64, n_steps=0, random_state=0).fit(table, u.sum(axis=1))
    unseen = table_of(dtypes, fresh, gaps)
    predicted = regressor.predict(unseen)
    np.testing.assert_array_equal(reloaded(regressor, folder).predict(unseen), predicted)
    slopes = np.linalg.lstsq(np.c_[fresh, np.ones(N_ROWS)], predicted)[0][:-1]
    assert [dtype for dtype, slope in zip(dtypes, slopes, strict=True) if slope < 0.3] == []

    generator = fs.TableGenerator(n_steps=2, random_state=0).fit(table)
    made = generator.sample(N_ROWS, random_state=0)
    pd.testing.assert_frame_equal(reloaded(generator, folder).sample(N_ROWS, random_state=0), made)
    pd.testing.assert_series_equal(made.dtypes, table.dtypes)
    np.testing.assert_allclose(made.isna().mean(), table.isna().mean(), atol=0.1)

    scores = fs.evaluate_table(table, made, held_out=unseen, n=40, random_state=0)
    scored = {name.removesuffix("[0]") for name in scores.comparison.columns.index}
    assert scored >= set(dtypes)


@pytest.mark.parametrize(
    "use",
    [
        lambda table: fs.compare(table, table),
        lambda table: fs.ParticleRegressor().fit(table, table["x"]),
        lambda table: fs.TableGenerator().fit(table),
        lambda table: fs.evaluate_table(table, table),
    ],
    ids=["compare", "fit", "generate", "evaluate"],
)
def test_any_other_dtype_gets_an_error_that_names_the_column(rng, use):
    x = rng.normal(size=50)
    with pytest.raises(ValueError, match="impedance"):
        use(pd.DataFrame({"x": x, "impedance": x * 1j}))
