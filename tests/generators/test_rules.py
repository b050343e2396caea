import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import fourierswarm as fs

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
QUICK = {"n_steps": 20, "width": 16, "batch_size": 32, "n_particles": 16, "random_state": 0}
N = 600


def rules_in(table):
    return fs.TableGenerator(**QUICK | {"n_steps": 1}).fit(table).rules_


def days(rng, span=700):
    return pd.Series(pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(span, size=N), "D"))


def amounts(rng):
    table = pd.DataFrame((rng.lognormal(3, 0.5, (N, 3))).round(2), columns=list("abc"))
    return table.assign(n=rng.integers(1, 30, N), start=days(rng))


FORMULAS = {
    "a + b": lambda t: (t.a + t.b).round(2),
    "a + b + c + n": lambda t: (t.a + t.b + t.c + t.n).round(2),
    "(a + b + c) / 3": lambda t: ((t.a + t.b + t.c) / 3).round(2),
    "a * n": lambda t: (t.a * t.n).round(2),
    "1.19 * a * n": lambda t: (1.19 * t.a * t.n).round(2),
    "a / b": lambda t: (t.a / t.b).round(3),
    "0.2 * a": lambda t: (0.2 * t.a).round(2),
    "1.8 * a + 32": lambda t: (1.8 * t.a + 32).round(1),
    "1000 - a - b": lambda t: (1000 - t.a - t.b).round(2),
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_is_found_despite_errors_of_entry_and_kept(rng, formula):
    table = amounts(rng).assign(y=FORMULAS[formula])
    table.loc[:4, "y"] *= 3
    model = fs.TableGenerator(**QUICK).fit(table)
    assert f"y = {formula}" in model.rules_
    made = model.sample(1000)
    np.testing.assert_allclose(
        made.y, FORMULAS[formula](made), atol=0.1 if "32" in formula else 0.011
    )
    assert ks_2samp(made.y, table.y).statistic < 0.1


@pytest.mark.parametrize("n_items", [4, 6])  # the mean of six is rounded
def test_a_mean_is_computed_from_its_items_and_not_an_item_from_the_mean(rng, n_items):
    items = pd.DataFrame(rng.integers(1, 6, (N, n_items))).add_prefix("q")
    items["q0"] += 1
    found = rules_in(items.assign(mean=items.mean(axis=1).round(2)))
    assert found == [f"mean = ({' + '.join(items)}) / {n_items}"]


def test_a_label_for_a_missing_date_follows_from_no_part_of_it(rng):
    delivered = days(rng).mask(rng.random(N) < 0.3)
    table = pd.DataFrame({"delivered": delivered, "status": np.where(delivered.isna(), "a", "b")})
    model = fs.TableGenerator(**QUICK).fit(table)
    made = model.sample(1000)
    assert model.rules_ == []
    assert made.delivered.isna().equals(made.status == "a")


def test_a_difference_with_gaps_is_kept_with_its_gaps(rng, tmp_path):
    table = amounts(rng).assign(net=lambda t: (t.a - t.b).round(2))
    table.loc[::5, ["b", "net"]] = np.nan
    fs.TableGenerator(**QUICK).fit(table, checkpoint=tmp_path / "model")
    made = fs.load(tmp_path / "model").sample(1000)
    assert made.net.isna().mean() == pytest.approx(0.2, abs=0.05)
    assert made.a.notna().all()
    np.testing.assert_allclose(made.net, made.a - made.b, atol=1e-9)


def test_an_end_keeps_its_order_its_duration_its_weekday_and_its_open_ends(rng):
    table = amounts(rng)[["start", "n"]].astype({"start": "M8[s]"})
    table["end"] = table.start + pd.to_timedelta(table.n, "D").astype("m8[s]")
    table["leaves"] = table.end.dt.day_name()
    table["paid"] = table.start + pd.to_timedelta(rng.integers(9, size=N), "D").astype("m8[s]")
    table.loc[::4, "paid"] = np.datetime64("9999-12-31", "s")
    model = fs.TableGenerator(**QUICK | {"n_steps": 60}).fit(table)
    assert {"n = days(end - start)", "leaves follows from the weekday of end"} <= set(model.rules_)
    made = model.sample(2000)
    assert ((made.end - made.start).dt.days == made.n).all()
    assert (made.end.dt.day_name() == made.leaves).all()
    assert ks_2samp(made.n, table.n).statistic < 0.06
    is_open = made.paid.dt.year == 9999
    assert is_open.mean() == pytest.approx(0.25, abs=0.05)
    assert (made.paid - made.start)[~is_open].dt.days.between(0, 8).all()


def test_dates_agree_with_their_parts_and_heap_on_no_day(rng):
    when = days(rng) + pd.to_timedelta(rng.integers(86_400, size=N), "s")
    parts = {"month": when.dt.month, "weekend": when.dt.day_of_week > 4, "hour": when.dt.hour}
    made = fs.TableGenerator(**QUICK).fit(pd.DataFrame({"when": when, **parts})).sample(3000)
    assert (made.month == made.when.dt.month).all()
    assert (made.weekend == (made.when.dt.day_of_week > 4)).all()
    assert (made.hour == made.when.dt.hour).all()
    assert made.when.dt.day.value_counts(normalize=True).max() < 2 / 30


def test_a_season_keeps_its_first_day_in_a_leap_year():
    dates = pd.date_range("2019-01-01", "2020-12-31").repeat(3)
    table = pd.DataFrame({"day": dates, "season": (dates - pd.Timedelta(days=20)).quarter})
    made = fs.TableGenerator(**QUICK).fit(table).sample(3000)
    assert (made.season == (made.day - pd.Timedelta(days=20)).dt.quarter).all()


def test_integer_dates_are_dates_and_business_days_stay_so(rng):
    first = pd.Series(rng.choice(pd.bdate_range("2021-01-01", "2023-01-01"), N))
    table = pd.DataFrame(
        {"first": first, "last": first + pd.to_timedelta(rng.integers(40, size=N), "D")}
    )
    table = table.apply(lambda dates: dates.dt.strftime("%Y%m%d").astype(int))
    table.loc[0, "last"] = 20219999
    made = fs.TableGenerator(**QUICK).fit(table).sample(1000, given={"first": (20220101, None)})
    pd.testing.assert_series_equal(made.dtypes, table.dtypes)
    dates = made.astype(str).apply(pd.to_datetime, format="%Y%m%d")
    assert (dates["last"] - dates["first"]).dt.days.between(0, 39).all()
    assert (dates["first"].dt.day_of_week < 5).all()
    assert made["first"].min() >= 20220101


@pytest.mark.parametrize(
    ("pattern", "unit"),
    [("%Y%m%d", "D"), ("%Y%m", "W"), ("%Y%m%d%H%M", "h"), ("%d%m%Y", "D"), ("%m%d%Y", "D")],
)
def test_integers_in_any_usual_pattern_are_dates_even_as_a_key(pattern, unit):
    dates = pd.date_range("2020-01-01", periods=N, freq=unit)
    table = pd.DataFrame({"DATE_KEY": dates.strftime(pattern).astype(int)})
    made = fs.TableGenerator(**QUICK).fit(table).sample(500).DATE_KEY.astype(str)
    made = pd.to_datetime(made.str.zfill(len(dates[0].strftime(pattern))), format=pattern)
    assert made.between(dates[0].replace(day=1), dates[-1]).all()
    assert made.nunique() > 100


def test_labels_that_never_meet_are_listed_and_stay_apart(rng):
    sex = rng.choice(["F", "M"], N)
    ward = np.where((sex == "F") & (rng.random(N) < 0.4), "birth", rng.choice(["eye", "ear"], N))
    model = fs.TableGenerator(**QUICK).fit(pd.DataFrame({"sex": sex, "ward": ward}))
    assert model.rules_ == ["sex and ward are never ('M', 'birth')"]
    assert model.sample(5000).query("sex == 'M' and ward == 'birth'").empty


def test_a_thousand_towns_keep_their_states_their_taxes_and_their_shares(rng):
    town = np.r_[np.arange(1000).repeat(6), np.arange(1000, 1100)]  # the last are withheld
    table = pd.DataFrame({"town": [f"T{k}" for k in town], "state": [f"S{k % 7}" for k in town]})
    table["tax"] = rng.random(1100).round(3)[town]
    model = fs.TableGenerator(**QUICK).fit(table.assign(x=rng.random(len(town))))
    assert {"state follows from town", "tax follows from town"} <= set(model.rules_)
    made = model.sample(3000)
    assert len(made.merge(table.drop_duplicates())) == made.town.isin(table.town).sum() > 2900
    assert made.town.nunique() > 850


def test_an_order_holds_across_a_column_with_gaps(rng):
    steps = rng.uniform(0, [50, 4, 4], (N, 3)).cumsum(axis=1).round(2)
    table = pd.DataFrame(steps, columns=["low", "mid", "high"]).mask(rng.random((N, 3)) < 0.2)
    assert fs.TableGenerator(**QUICK).fit(table).sample(1000).query("low > high").empty


@pytest.mark.parametrize("n", [20, 100, 3000])
def test_no_rule_is_invented_on_independent_columns(rng, n):
    table = {f"normal{k}": rng.normal(3 * k, 1, n).round(k % 3) for k in range(6)}
    table |= {f"count{k}": rng.poisson(4.0 ** (k - 2), n) for k in range(6)}
    table |= {f"label{k}": rng.zipf(1.5 + k, n).clip(max=40).astype(str) for k in range(4)}
    table |= {
        f"day{k}": pd.to_datetime(rng.integers(9 * 30**k, size=n), unit="D") for k in range(3)
    }
    table["code"] = rng.integers(19_000_000, 21_000_000, n)
    assert rules_in(pd.DataFrame(table)) == []


def test_a_users_rules_are_kept_with_the_search_off(rng):
    table = amounts(rng).rename(columns={"a": "list price"})
    table["rest"] = (500 - table["list price"] * 2 - table.b).round(2)
    table["kind"] = np.where(table.c < table.b, rng.choice(["sale", "plain"], N), "plain")
    table["index"] = (table.b / (table.c / 10) ** 2).round(1)
    rules = [
        "index = b / (c / 10) ** 2",
        "2 * list price + `b` + rest = 500",
        "if kind = 'sale' then c < b",
        "start >= '2022-01-01'",
    ]
    model = fs.TableGenerator(rules=rules, find_rules=False, **QUICK).fit(table)
    made = model.sample(1000)
    assert model.rules_ == rules
    np.testing.assert_allclose(2 * made["list price"] + made.b + made.rest, 500)
    np.testing.assert_allclose(made["index"], made.b / (made.c / 10) ** 2, atol=0.051)
    assert (made.c < made.b)[made.kind == "sale"].all()
    assert fs.TableGenerator(find_rules=False, **QUICK).fit(table).rules_ == []


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("a <= b", r"is broken by \d+ of the 600 rows, first by row \d"),
        ("a = b + c", "is broken by 600 of"),
        ("strat < '2030-01-01'", "no column 'strat'; did you mean 'start'"),
        ("1 < 2", "no column is named"),
        ("a +", "syntax is unclear"),
        ("a.real > 0", "syntax is unclear"),
        ("print(a) > 0", "the only functions are"),
        ("kind < 'x'", "labels have no order"),
        ("kind + 1 > a", "take no arithmetic"),
        ("kind != 'z'", "never holds 'z'"),
        ("month(a) < 13", "needs a column of dates"),
    ],
)
def test_a_bad_rule_gets_a_clear_error(rng, rule, message):
    with pytest.raises(ValueError, match=message):
        fs.TableGenerator(rules=[rule]).fit(amounts(rng).assign(kind=rng.choice(["x", "y"], N)))


def test_the_real_tables_rules_are_found_and_none_is_broken(shared_data):
    taxis, bikes = (
        fs.read_table(shared_data / "real" / f"{name}.csv.gz")[::3]
        for name in ("nyc_taxis", "bike_sharing_hourly")
    )
    model = fs.TableGenerator(**QUICK).fit(taxis)
    made = model.sample(1000)
    assert (made.tpep_pickup_datetime <= made.tpep_dropoff_datetime).all()
    assert made.PULocationID.isin(taxis.PULocationID).all()
    assert model.rules_[0].startswith("total_amount = fare_amount + extra + mta_tax + tip_amount")
    made = fs.TableGenerator(**QUICK).fit(bikes).sample(1000)
    assert (made.cnt == made.casual + made.registered).all()
    assert (made.weekday == (made.dteday.dt.day_of_week + 1) % 7).all()
    assert (
        12 * made.yr + made.mnth == 12 * (made.dteday.dt.year - 2011) + made.dteday.dt.month
    ).all()
