import datetime
import signal
import subprocess
import sys
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp, kstest

import fourierswarm as fs
from fourierswarm import storage
from fourierswarm.generators.tables.mixtures import ScoreModel
from fourierswarm.generators.tables.rows import Batch

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
SMALL = {"width": 32, "batch_size": 128, "n_particles": 64, "random_state": 0}


def trap(n=1000):
    rng = np.random.default_rng(0)
    age = rng.integers(0, 90, n)
    days = pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(700, size=n), "D")
    gone = rng.random(n) < 0.2
    return pd.DataFrame(
        {
            "customer_id": rng.permutation(n) + 5000,
            "email": [f"user{i}@example.org" for i in range(n)],
            "remark": [f"this customer said thing number {i}" for i in range(n)],
            "kind": rng.permutation(["rare"] * (n // 100) + ["usual", "other"] * (n * 99 // 200)),
            "claim": np.where(rng.random(n) < 0.92, 0, rng.lognormal(5, 1, n).round(2)),
            "huge": 1e12 + rng.lognormal(3, 2, n),
            "age": age.astype(np.int16),
            "stage": np.select([age < 18, age < 65], ["child", "adult"], "senior"),
            "grade": pd.Categorical(rng.choice(["low", "high"], n), ["low", "mid", "high"], True),
            "day": days,
            "zoned": days.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "written": days.strftime("%d/%m/%Y"),
            "date": days.date,
            "wait": pd.to_timedelta(rng.integers(300, size=n), "min"),
            "price": [Decimal(int(cents)) / 100 for cents in rng.integers(9999, size=n)],
            "member": rng.random(n) < 0.3,
            "visits": pd.array(rng.poisson(40, n), "Int64"),
            "weight": rng.normal(70, 9, n).round(1).astype(np.float32),
            "void": np.nan,
            7: "same",
        }
    ).assign(visits=lambda t: t.visits.mask(gone), weight=lambda t: t.weight.mask(gone))


@pytest.fixture(scope="module")
def model():
    return fs.TableGenerator(n_steps=300, **SMALL).fit(trap())


@pytest.fixture(scope="module")
def made(model):
    return model.sample(4000)


def test_columns_keep_their_order_types_ranges_and_precision(made):
    real = trap()
    pd.testing.assert_series_equal(made.dtypes, real.dtypes)
    for name in (
        "claim",
        "huge",
        "age",
        "day",
        "zoned",
        "date",
        "wait",
        "price",
        "visits",
        "weight",
    ):
        assert real[name].dropna().min() <= made[name].dropna().min()
        assert made[name].dropna().max() <= real[name].dropna().max()
        assert made[name].nunique() > 20
    assert made.claim.equals(made.claim.round(2))
    assert made.weight.equals(made.weight.astype(float).round(1).astype(np.float32))
    assert made.day.equals(made.day.dt.normalize())
    assert made.written.str.fullmatch(r"\d\d/\d\d/202\d").all()
    assert (type(made.date[0]), type(made.price[0])) == (datetime.date, Decimal)


def test_rare_categories_point_masses_and_constants_survive(made):
    real = trap()
    assert (made.kind == "rare").mean() == pytest.approx(0.01, abs=0.006)
    assert (made.claim == 0).mean() == pytest.approx((real.claim == 0).mean(), abs=0.02)
    assert made.claim.min() == 0
    assert made.void.isna().all()
    assert (made[7] == "same").all()
    assert ks_2samp(made.huge, real.huge).statistic < 0.05


def test_links_and_the_pattern_of_missing_cells_are_kept(made):
    stages = np.select([made.age < 18, made.age < 65], ["child", "adult"], "senior")
    assert (made.stage == stages).all()
    assert made.visits.isna().equals(made.weight.isna())
    assert made.visits.isna().mean() == pytest.approx(0.2, abs=0.04)


def test_identifiers_and_free_text_reach_neither_the_rows_nor_the_file(model, made, tmp_path):
    assert model.replaced_ == {
        "customer_id": "identifiers",
        "email": "identifiers",
        "remark": "free text",
    }
    for name in model.replaced_:
        assert made[name].is_unique
        assert not made[name].isin(trap()[name]).any()
    model.save(tmp_path / "model")
    assert b"example.org" not in (tmp_path / "model").read_bytes()
    pd.testing.assert_frame_equal(fs.load(tmp_path / "model").sample(4000), made)


def test_given_fixes_a_category_and_the_rest_follows(model):
    rows = model.sample(
        200, given={"kind": "rare", "stage": "child", "member": "yes", "visits": None}
    )
    assert (rows.kind == "rare").all()
    assert rows.member.all()
    assert rows.age.max() < 18
    assert rows.weight.isna().all()
    with pytest.raises(ValueError, match=r"cannot be given as 'odd': it can be .*'rare'"):
        model.sample(1, given={"kind": "odd"})
    with pytest.raises(ValueError, match="did you mean 'kind'"):
        model.sample(1, given={"kinds": "rare"})


@pytest.mark.parametrize("repeats", [1, 2])
def test_50_000_distinct_strings_take_little_room(rng, tmp_path, repeats):
    names = np.repeat([f"k{i}" for i in range(50_000)], repeats)
    model = fs.TableGenerator(n_steps=2, **SMALL).fit(
        pd.DataFrame({"name": names, "flag": rng.random(len(names)) < 0.5})
    )
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 200_000
    assert not model.sample(100).name.isin(names).any()


def test_the_particles_teach_what_a_linear_guess_lacks(rng):
    x = rng.uniform(-1, 1, (1000, 4))
    table = pd.DataFrame(np.c_[x, x[:, 0] ** 2 + 0.05 * rng.standard_normal(1000)])

    def miss(n_steps):
        model = fs.TableGenerator(n_steps=n_steps, guess="linear", learning_rate=0.02, **SMALL)
        rows = model.fit(table).sample(1000)
        return (rows[4] - rows[0] ** 2).std()

    assert miss(400) < 0.4 * miss(1)


def test_towns_on_a_map_are_kept_apart_and_no_row_is_learned_by_heart(rng):
    towns = rng.uniform(-1, 1, (12, 2))
    real, unseen = towns[rng.integers(12, size=(2, 2000))] + rng.normal(0, 0.01, (2, 2000, 2))
    made = fs.TableGenerator(n_steps=600, **SMALL).fit(real).sample(2000).to_numpy()
    assert np.mean(cdist(made, towns).min(axis=1) < 0.04) > 0.75  # 0.1 if the columns were apart
    nearer = cdist(made, real).min(axis=1) < cdist(made, unseen).min(axis=1)
    assert nearer.mean() == pytest.approx(0.5, abs=0.05)


def test_the_score_model_draws_from_the_density_that_it_is_trained_on(rng):
    def batch(scores):
        scores = torch.tensor(scores, dtype=torch.float32)
        return Batch(torch.ones(len(scores), 1), scores, torch.ones_like(scores))

    torch.manual_seed(0)
    guess = ScoreModel(2, n_levels=1).requires_grad_(False)
    guess.initialise(batch(rng.standard_normal((500, 2)) @ [[0.8, 0.5], [0, 0.4]]))
    guess.weights[2].normal_(0, 0.05)
    made, _ = guess.draw(batch(np.zeros((4000, 2))), torch.randn(2, 2, 4000))

    grid = np.linspace(-4.5, 4.5, 61)
    points = np.stack(np.meshgrid(grid, grid, indexing="ij"), axis=-1).reshape(-1, 1, 2)
    masses = np.array([(-guess.nll(batch(point)).sum()).exp() for point in points])
    masses = masses.reshape(61, 61) * guess.whitening.det().item() * 0.15**2
    assert masses.sum() == pytest.approx(1, abs=0.01)
    for column in (0, 1):
        below = masses.sum(axis=1 - column).cumsum()
        assert kstest(made[:, column], partial(np.interp, xp=grid + 0.075, fp=below)).pvalue > 0.01


def test_a_wide_table_keeps_a_tie_between_its_first_and_last_columns(rng):
    x = rng.standard_normal((600, 50))
    x[:, -1] = np.abs(x[:, 0]) * np.sign(x[:, -1]) + 0.05 * rng.standard_normal(600)
    made = fs.TableGenerator(n_steps=150, **SMALL).fit(x).sample(500).abs()
    assert made[0].corr(made[49]) > 0.7


def test_the_correction_invents_no_ties_in_a_wide_table(rng):
    model = fs.TableGenerator(n_steps=150, guess="linear", **SMALL | {"width": 192})
    made = model.fit(rng.standard_normal((500, 80))).sample(4000)
    edges = (1 + np.array([-1, 1]) * (80 / 4000) ** 0.5) ** 2  # of the Marchenko-Pastur law
    assert np.linalg.eigvalsh(made.corr())[[0, -1]] == pytest.approx(edges, abs=0.25)


@pytest.mark.parametrize("names", [["kind", "member"], ["huge"], ["void", 7], ["email"]])
def test_a_table_of_one_sort_of_column(names):
    rows = fs.TableGenerator(n_steps=4, **SMALL).fit(trap(200)[names]).sample(3)
    assert (list(rows), len(rows)) == (names, 3)


def test_a_few_remarks_and_twice_seen_names_are_not_copied_out():
    remarks = ["fine"] * 190 + [f"patient {i} called about the bill" for i in range(10)]
    table = pd.DataFrame({"remark": remarks, "name": [f"Person{i // 2}" for i in range(200)]})
    rows = fs.TableGenerator(n_steps=2, **SMALL).fit(table).sample(500)
    assert (rows.remark == "fine").mean() == pytest.approx(0.95, abs=0.04)
    assert not rows.remark.isin(remarks[190:]).any()
    assert not rows.name.isin(table.name).any()


def test_bands_keep_their_intervals_and_years_are_no_identifiers(rng, tmp_path):
    table = pd.DataFrame({"year": range(1900, 2000), "band": pd.qcut(rng.random(100), 3)})
    table["month"] = pd.Categorical(rng.choice(pd.period_range("2024", periods=2, freq="M"), 100))
    fs.TableGenerator(n_steps=2, **SMALL).fit(table, checkpoint=tmp_path / "model")
    rows = fs.load(tmp_path / "model").sample(50, given={"band": table.band[0]})
    pd.testing.assert_series_equal(rows.dtypes, table.dtypes)
    assert (rows.band == table.band[0]).all()
    assert rows.year.between(1900, 1999).all()


def test_polars_goes_in(rng):
    rows = (
        fs.TableGenerator(n_steps=2, **SMALL).fit(polars.DataFrame({"x": rng.random(30)})).sample(2)
    )
    assert list(rows) == ["x"]


def test_seven_rows_get_a_clear_error():
    with pytest.raises(ValueError, match="at least 20 rows, and the table has 7"):
        fs.TableGenerator().fit(trap()[:7])


@pytest.mark.parametrize("step", [3, 25, 45])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, step):
    def interrupt(model):
        if model.progress_.step == step:
            signal.raise_signal(signal.SIGINT)

    table, whole, broken = trap(200), tmp_path / "whole", tmp_path / "broken"
    fs.TableGenerator(n_steps=50, **SMALL).fit(table, checkpoint=whole)
    with pytest.raises(KeyboardInterrupt):
        fs.TableGenerator(n_steps=50, **SMALL).fit(table, checkpoint=broken, callback=interrupt)
    fs.TableGenerator().fit(table, checkpoint=broken, resume=True)
    np.testing.assert_equal(storage.read(broken).arrays, storage.read(whole).arrays)
    with pytest.raises(ValueError, match="other rows"):
        fs.TableGenerator().fit(table[1:], checkpoint=broken, resume=True)


def test_one_seed_gives_the_same_rows_in_two_processes(tmp_path):
    trap(200).to_pickle(tmp_path / "table")
    code = (
        "import sys, pandas, fourierswarm as fs;"
        f"model = fs.TableGenerator(n_steps=50, **{SMALL}).fit(pandas.read_pickle(sys.argv[1]));"
        "print(model.sample(50).to_csv(), end='')"
    )
    other = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "table"], capture_output=True, text=True, check=True
    )
    assert other.stdout == fs.TableGenerator(n_steps=50, **SMALL).fit(trap(200)).sample(50).to_csv()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_from_a_gpu_loads_on_a_cpu(tmp_path):
    model = fs.TableGenerator(n_steps=10, device="cuda", **SMALL)
    model.fit(trap(200), checkpoint=tmp_path / "model")
    assert (fs.load(tmp_path / "model").sample(100).kind == model.sample(100).kind).mean() > 0.95
