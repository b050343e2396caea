import datetime
import io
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
from fourierswarm import _load, storage
from fourierswarm.columns.spec import ColumnSpec
from fourierswarm.generators.tables.encoding.cells import CellFormat
from fourierswarm.generators.tables.networks.mixtures import ScoreModel
from fourierswarm.generators.tables.networks.rows import ScoreBatch
from tests.columns.dtypes import DTYPES, column_of
from tests.test_storage import FIXTURES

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


def test_given_takes_a_label_that_is_too_rare_for_a_code_of_its_own():
    shops = np.repeat([f"shop{k}" for k in range(260)], [20] * 250 + [10] * 10)
    model = fs.TableGenerator(n_steps=2, **SMALL).fit(pd.DataFrame({"shop": shops}))
    assert (model.sample(50, given={"shop": "shop255"}).shop == "shop255").all()
    rows = model.sample(1000, given={"shop": ["shop0", "shop255"]})
    assert rows.shop.value_counts(normalize=True).to_dict() == pytest.approx(
        {"shop0": 2 / 3, "shop255": 1 / 3}, abs=0.05
    )


def test_30_000_distinct_strings_take_little_room(rng, tmp_path):
    names = np.repeat([f"k{i}" for i in range(30_000)], 2)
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

    assert miss(250) < 0.5 * miss(1)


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
        return ScoreBatch(torch.ones(len(scores), 1), scores, torch.ones_like(scores))

    torch.manual_seed(0)
    guess = ScoreModel(2, n_levels=1).requires_grad_(False)
    guess.initialise(batch(rng.standard_normal((500, 2)) @ [[0.8, 0.5], [0, 0.4]]))
    guess.weights[2].normal_(0, 0.05)
    made = guess.draw(batch(np.zeros((4000, 2))), torch.randn(2, 2, 4000), {}).scores

    grid = np.linspace(-4.5, 4.5, 37)
    points = np.stack(np.meshgrid(grid, grid, indexing="ij"), axis=-1).reshape(-1, 1, 2)
    masses = np.array([(-guess.nll(batch(point)).sum()).exp() for point in points])
    masses = masses.reshape(37, 37) * guess.whitening.det().item() * 0.25**2
    assert masses.sum() == pytest.approx(1, abs=0.01)
    for column in (0, 1):
        below = masses.sum(axis=1 - column).cumsum()
        assert kstest(made[:, column], partial(np.interp, xp=grid + 0.125, fp=below)).pvalue > 0.01


def test_a_wide_table_keeps_a_tie_between_its_first_and_last_columns(rng):
    x = rng.standard_normal((600, 40))
    x[:, -1] = np.abs(x[:, 0]) * np.sign(x[:, -1]) + 0.05 * rng.standard_normal(600)
    made = fs.TableGenerator(n_steps=90, correction="none", **SMALL).fit(x).sample(500).abs()
    assert made[0].corr(made[39]) > 0.7


def test_the_correction_invents_no_ties_in_a_wide_table(rng):
    model = fs.TableGenerator(n_steps=60, guess="linear", **SMALL | {"width": 192})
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


@pytest.mark.parametrize("gaps", [False, True])
def test_every_dtype_comes_back_as_it_was_through_a_model_file(rng, tmp_path, gaps):
    table = pd.DataFrame({name: column_of(name, rng.random(120), gaps) for name in DTYPES})
    fs.TableGenerator(n_steps=2, find_rules=False, **SMALL).fit(
        table, checkpoint=tmp_path / "model"
    )
    made = fs.load(tmp_path / "model").sample(200)
    pd.testing.assert_series_equal(made.dtypes, table.dtypes)
    for name, (kind, _) in DTYPES.items():
        real, own = (rows[name].dropna().astype(object) for rows in (table, made))
        assert (len(own) < len(made), type(own.iloc[0])) == (gaps, type(real.iloc[0])), name
        if kind in ("category", "boolean"):
            assert set(own) == set(real), name
        elif kind != "vector" and name != "text date":
            assert min(real) <= min(own) < max(own) <= max(real), name
    assert (made.zoned.dropna().dt.hour == 0).all()
    assert {len(vector) for vector in made.vector.dropna()} == {3}


def test_names_of_any_type_and_offsets_in_text_come_back(rng, tmp_path):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**6, size=50), "s")
    table = pd.DataFrame({0: times.strftime("%Y-%m-%dT%H:%M:%S+02:00"), 1: rng.random(50)})
    table.columns = pd.MultiIndex.from_tuples([("a", times[0]), ("a", times[1])], names=["k", None])
    fs.TableGenerator(n_steps=2, **SMALL).fit(table, checkpoint=tmp_path / "model")
    made = fs.load(tmp_path / "model").sample(50)
    pd.testing.assert_index_equal(made.columns, table.columns)
    assert made.iloc[:, 0].str.endswith("+02:00").all()
    assert made.iloc[:, 0].between(table.iloc[:, 0].min(), table.iloc[:, 0].max()).all()


def test_text_saved_by_pandas_3_keeps_its_gaps_where_str_is_numpys(monkeypatch):
    numpys = np.dtype("str")  # what pandas 2.2 takes the name for
    monkeypatch.setattr(pd.api.types, "pandas_dtype", lambda name: numpys)
    cells = CellFormat(ColumnSpec("category"), "str", "label").write(np.array(["a", None]), None)
    assert cells.isna().tolist() == [False, True]


def test_given_numbers_and_ranges_follow_the_conditional_distribution(rng):
    x = rng.standard_normal(3000)
    table = pd.DataFrame({"x": x, "y": (0.8 * x + 0.6 * rng.standard_normal(3000)).round(1)})
    model = fs.TableGenerator(n_steps=20, correction="none", **SMALL).fit(table)
    rows = model.sample(1000, given={"y": 1.5})  # y is drawn after x, so x must be weighted
    assert (rows.y == 1.5).all()
    assert (rows.x.mean(), rows.x.std()) == pytest.approx((0.8 * 1.5, 0.6), abs=0.1)
    for wanted, (low, high) in [((None, -1), (-9, -1)), ("1.5..2", (1.5, 2))]:
        rows = model.sample(1000, given={"y": wanted})
        assert rows.y.between(low, high).all()
        assert rows.x.mean() == pytest.approx(table.x[table.y.between(low, high)].mean(), abs=0.12)
    for wanted, why in [(50, "it can be -.* to "), (1.55, "finely"), ((2, 1), "none of its")]:
        with pytest.raises(ValueError, match=f"'y' cannot be given as .*{why}"):
            model.sample(1, given={"y": wanted})


def test_given_takes_lists_dates_and_a_range_that_holds_a_point_mass(model):
    given = {"stage": ["child", "senior"], "day": ("2021-06-01", "2021-12-31"), "claim": (0, 100)}
    rows = model.sample(300, given=given)
    assert set(rows.stage) == {"child", "senior"}
    assert rows.day.between("2021-06-01", "2021-12-31").all()
    assert 0.9 < (rows.claim == 0).mean() < 1
    assert (model.sample(50, given={"age": 70}).stage == "senior").all()


@pytest.mark.parametrize("usual", ["skewed", "few", "zeros"])
def test_one_outlier_reaches_neither_the_rows_nor_the_file(rng, tmp_path, usual):
    costs = {"skewed": rng.gamma(2, 100, 500).round(2), "few": rng.integers(1, 6, 500) * 1.0}
    costs = costs.get(usual, np.zeros(500))
    table = pd.DataFrame({"cost": [*costs, 187_654.0], "debt": [*-costs[::-1], -187_654.0]})
    made = fs.TableGenerator(n_steps=2, **SMALL).fit(table, checkpoint=tmp_path / "m").sample(5000)
    assert made.abs().max().max() <= costs.max()
    assert made.cost.mean() == pytest.approx(costs.mean(), rel=0.05)
    assert b"187654" not in (tmp_path / "m").read_bytes()


@pytest.mark.parametrize("correction", ["trees", "particles"])
def test_reweighting_supplies_what_the_networks_miss(rng, correction):
    x = rng.uniform(-1, 1, (3000, 2))
    ring = x[np.abs(np.hypot(*x.T) - 0.7) < 0.2]
    settings = SMALL | {"n_steps": 160, "learning_rate": 1e-5}  # so the networks learn nothing
    model = fs.TableGenerator(correction=correction, **settings).fit(ring)
    assert model.corrections_ == [correction]
    assert model.kernel_.frequencies.shape[1] == 4  # each column's residual and score
    in_ring = np.abs(np.hypot(*model.sample(2000).to_numpy().T) - 0.7) < 0.2
    shuffled = np.abs(np.hypot(ring[:, 0], rng.permutation(ring[:, 1])) - 0.7) < 0.2
    assert shuffled.mean() < 0.7 < 0.85 < in_ring.mean()


def test_neither_correction_is_kept_where_the_draws_are_already_right(rng):
    settings = SMALL | {"n_steps": 100, "learning_rate": 1e-5, "correction": "reweight"}
    assert fs.TableGenerator(**settings).fit(rng.random((2000, 3))).corrections_ == []


def test_polars_goes_in(rng):
    rows = (
        fs.TableGenerator(n_steps=2, **SMALL).fit(polars.DataFrame({"x": rng.random(30)})).sample(2)
    )
    assert list(rows) == ["x"]


def test_seven_rows_get_a_clear_error():
    with pytest.raises(ValueError, match="at least 20 rows, and the table has 7"):
        fs.TableGenerator().fit(trap()[:7])


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    def interrupt(model):
        if model.progress_.step in (25, 95):  # among the codes, and among the scores
            signal.raise_signal(signal.SIGINT)

    table, whole, broken = trap(200).iloc[:, :10], tmp_path / "whole", tmp_path / "broken"
    fs.TableGenerator(n_steps=100, **SMALL).fit(table, checkpoint=whole)
    for resume in (False, True):
        model = fs.TableGenerator(n_steps=100, **SMALL)
        with pytest.raises(KeyboardInterrupt):
            model.fit(table, checkpoint=broken, resume=resume, callback=interrupt)
    fs.TableGenerator().fit(table, checkpoint=broken, resume=True)
    np.testing.assert_equal(storage.read(broken).arrays, storage.read(whole).arrays)
    with pytest.raises(ValueError, match="other rows"):
        fs.TableGenerator().fit(table[1:], checkpoint=broken, resume=True)


def test_one_seed_gives_the_same_rows_in_two_processes(tmp_path):
    trap(200).to_pickle(tmp_path / "table")
    code = (
        "import sys, pandas, fourierswarm as fs;"
        f"model = fs.TableGenerator(n_steps=6, **{SMALL}).fit(pandas.read_pickle(sys.argv[1]));"
        "print(model.sample(50).to_csv(), end='')"
    )
    other = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "table"], capture_output=True, text=True, check=True
    )
    assert other.stdout == fs.TableGenerator(n_steps=6, **SMALL).fit(trap(200)).sample(50).to_csv()


def test_a_file_of_format_2_gives_the_rows_that_it_gave(tmp_path):
    fs.load(FIXTURES / "table-generator-2.safetensors").save(tmp_path / "again")
    model = fs.load(tmp_path / "again")
    saved = pd.read_csv(FIXTURES / "table-generator-2.csv", dtype=str)
    assert (model.corrections_, len(model.rules_)) == (["particles", "trees"], 5)
    made = pd.read_csv(io.StringIO(model.sample(len(saved)).to_csv(index=False)), dtype=str)
    assert len(made.merge(saved)) > 0.9 * len(saved)  # rounding can tip a draw


def part(saved, *path):
    """What a file's description holds under these fields and places."""
    value = saved.metadata["value"]["fields"]["description"]
    for step in path:
        value = value[step] if isinstance(step, int) else value["fields"][step]
    return value


TREES = "description.reweighting.trees"
DAMAGE = {
    "a column too few": lambda saved: part(saved, "table", "columns").pop(0),
    "knots out of order": lambda saved: part(
        saved, "table", "columns", 0, "codec", "marginal", "knots"
    ).reverse(),
    "a grid with no step": lambda saved: part(saved, "table", "derivations", 0, "quantiser")[
        "fields"
    ].update(step=0),
    "an unknown operation": lambda saved: part(
        saved, "table", "derivations", 0, "expression"
    ).insert(0, "?"),
    "a bound on no column": lambda saved: part(saved, "bounds").append([99, 0, 0, 0, 1]),
    "an input too far": lambda saved: saved.arrays["module/scores.best.inputs"].fill(10**6),
    "a cycle in a tree": lambda saved: saved.arrays[f"{TREES}.children"].fill(0),
    "a split on no column": lambda saved: saved.arrays[f"{TREES}.columns"].put(0, 99),
    "too few leaves": lambda saved: saved.arrays.update({f"{TREES}.values": np.zeros((1, 1))}),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_file_whose_parts_do_not_fit_is_refused(tmp_path, damage):
    saved = _load.read(FIXTURES / "table-generator-2.safetensors")
    DAMAGE[damage](saved)
    storage.write(tmp_path / "model", saved)
    with pytest.raises(ValueError, match="is damaged"):
        fs.load(tmp_path / "model")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_from_a_gpu_loads_on_a_cpu(tmp_path):
    model = fs.TableGenerator(n_steps=10, device="cuda", **SMALL)
    model.fit(trap(200), checkpoint=tmp_path / "model")
    assert (fs.load(tmp_path / "model").sample(100).kind == model.sample(100).kind).mean() > 0.95
