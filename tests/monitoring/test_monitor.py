import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import fourierswarm as fs


def patients(rng, n):
    age = rng.normal(50, 10, n)
    return pd.DataFrame(
        {
            "age": age,
            "pressure": 80 + age + rng.normal(0, 5, n),
            "dose": np.where(rng.random(n) < 0.05, np.nan, rng.lognormal(1, 1, n)),
            "ward": rng.choice(["007", "east", "west"], n, p=[0.2, 0.3, 0.5]),
        }
    )


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(1)
    table = patients(rng, 3000)
    table["risk"] = table["age"] + rng.normal(0, 5, 3000) > 55
    return fs.Monitor(random_state=0).fit(table, target="risk")


@pytest.fixture
def monitor(fitted):
    return copy.deepcopy(fitted)


@pytest.mark.parametrize(
    ("column", "fault", "words"),
    [
        ("dose", lambda cells, rng: cells * 1000, "unit changed: × 1,000"),
        ("age", lambda cells, rng: cells.mask(rng.random(len(cells)) < 0.1), "missing: 0.0% → "),
        ("age", lambda cells, rng: cells.mask(rng.random(len(cells)) < 0.1, 0), "The value 0: "),
        ("ward", lambda cells, rng: cells.replace("east", "north"), "'east' → 'north'"),
    ],
)
def test_a_fault_is_named_and_dated(monitor, rng, column, fault, words):
    assert not any(monitor.update(patients(rng, 300)).alarm for _ in range(3))
    batch = patients(rng, 300)
    check = monitor.update(batch.assign(**{column: fault(batch[column], rng)}))
    assert (check.alarm, check.culprits, check.since) == (True, [column], 4)
    assert words in check.columns.at[column, "change"]
    assert words in str(check)


def test_a_changed_column_is_blamed_and_not_those_that_go_with_it(rng):
    def trips(n, factor=1.0):
        miles = rng.lognormal(0, 0.6, n)
        fare = 3 * miles + rng.normal(0, 0.1, n)
        return {"distance": factor * miles, "fare": fare, "total": fare + rng.normal(0, 0.1, n)}

    monitor = fs.Monitor(random_state=0).fit(trips(2000))
    assert monitor.update(trips(100, factor=1.6)).culprits == ["distance"]


def test_a_broken_join_is_blamed_on_one_of_its_columns(monitor, rng):
    batch = patients(rng, 300)
    check = monitor.update(batch.assign(pressure=rng.permutation(batch["pressure"])))
    assert check.culprits in (["age"], ["pressure"])
    assert "broken join" in check.columns["change"].iloc[0]


def test_evidence_builds_up_lasts_and_is_cleared_by_a_reset(monitor, rng):
    for _ in range(10):
        monitor.update(patients(rng, 50))
    checks = [monitor.update(patients(rng, 50).eval("pressure = pressure + 2")) for _ in range(12)]
    first = next(check for check in checks if check.alarm)
    assert first.batch_score < first.threshold <= first.score
    assert abs(checks[-1].since - 11) <= 2
    assert monitor.update(patients(rng, 50)).alarm
    monitor.reset()
    assert not monitor.update(patients(rng, 50)).alarm
    assert monitor.history["number"].tolist() == list(range(1, 25))


def test_a_single_row_comes_in_any_form(monitor, rng):
    row = patients(rng, 1)
    forms = row, row.iloc[0], row.iloc[0].to_dict(), row.to_numpy()[0], row.to_numpy()
    scores = {copy.copy(monitor).update(form)._scores.tobytes() for form in forms}
    assert len(scores) == 1
    checks = [monitor.update(patients(rng, 1).assign(ward="north")) for _ in range(3)]
    assert checks[-1].culprits == ["ward"]


def test_a_missing_or_retyped_column_is_an_alarm_that_ends_when_it_is_mended(monitor, rng):
    monitor.min_impact, batch = 100, patients(rng, 100)
    check = monitor.update(batch.drop(columns="dose"))
    assert (check.alarm, check.culprits, check.schema) == (True, ["dose"], {"dose": "is missing"})
    for age in (batch["age"].astype(str), "unknown"):
        check = monitor.update(batch.assign(age=age))
        assert check.alarm
        assert check.schema == {"age": "holds text, where the reference holds numbers"}
    check = monitor.update(batch.rename(columns={"age": "Age"}).assign(extra=1, risk=True))
    assert check.schema == {"age": "is called 'Age'", "extra": "is new"}
    assert check.score < check.threshold


@pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
def test_a_file_and_the_frame_that_pandas_reads_from_it_have_one_schema(rng, tmp_path):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**7, size=300), "s")
    table = patients(rng, 300).assign(seen=times, smokes=rng.choice(["Y", "N"], 300))
    table.to_csv(path := tmp_path / "table.csv", index=False)
    forms = path, pd.read_csv(path)
    for reference in forms:
        monitor = fs.Monitor(random_state=0).fit(reference)
        assert [monitor.update(batch).schema for batch in forms] == [{}, {}]
        assert list(monitor.update(forms[1].assign(seen=1.5)).schema) == ["seen"]


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (pd.DataFrame({"age": []}), "the batch is empty"),
        (pd.DataFrame(), "the batch is empty"),
        ({"other": [1, 2]}, "none of the reference's columns"),
        (np.zeros((3, 2)), "mismatched widths"),
    ],
)
def test_a_useless_batch_is_refused_and_changes_nothing(monitor, batch, message):
    with pytest.raises(ValueError, match=message):
        monitor.update(batch)
    assert monitor.history.empty


def test_bad_settings_are_refused(rng):
    table = patients(rng, 100)
    for work, message in [
        (lambda: fs.Monitor(run_length=2), "at least 10"),
        (lambda: fs.Monitor().update(table), "call fit first"),
        (lambda: fs.Monitor().fit(table[:5]), "has 5 rows"),
        (lambda: fs.Monitor(min_impact=0.1).fit(table), "needs a target"),
        (lambda: fs.Monitor().fit(table, period="ward"), "at least 4 periods"),
        (lambda: fs.Monitor().fit(table, period="age"), "about one row to a period"),
        (lambda: fs.Monitor().fit(table, period="dose"), "has gaps"),
        (lambda: fs.Monitor().fit(table, target="agee"), "did you mean 'age'"),
        (lambda: fs.Monitor().fit(table, target="sur"), "did you mean 'pressure'"),
        (lambda: fs.Monitor().fit(table.assign(y=1), target="y"), "cannot be modelled"),
        (lambda: fs.Monitor().fit(table[["age"]], target="age"), "no column is left"),
    ]:
        with pytest.raises(ValueError, match=message):
            work()


def test_impact_ranks_and_mutes_by_what_the_target_needs(monitor, rng):
    monitor.min_impact = 0.2
    assert monitor.update(patients(rng, 500)).impact == 0
    muted = monitor.update(patients(rng, 500).eval("dose = dose * 1000"))
    assert (muted.alarm, muted.muted, muted.culprits) == (False, True, ["dose"])
    assert muted.impact < 0.05  # the target does not depend on it
    loud = monitor.update(patients(rng, 500).eval("dose = dose * 1000").eval("age = age + 5"))
    assert (loud.alarm, loud.culprits, loud.since) == (True, ["age", "dose"], 3)
    # The true model is Φ((age − 55) / 5), and five more years raise its mean by 0.173.
    assert loud.columns.at["age", "impact"] == pytest.approx(0.173 / 0.305, rel=0.3)


@pytest.mark.parametrize("n", [1000, 6000])
def test_on_adult_zeroed_gains_matter_more_than_a_rescaled_weight(shared_data, n):
    adult = pd.read_csv(shared_data / "tabular" / "adult.csv.gz", nrows=n + 1000)
    monitor = fs.Monitor(random_state=0).fit(adult[:n], target="target")
    check = monitor.update(adult[n:].assign(capital_gain=0).eval("fnlwgt = fnlwgt * 10"))
    assert check.culprits == ["capital_gain", "fnlwgt"]
    gain, weight = check.columns["impact"].iloc[:2]
    assert gain > 3 * weight


def test_a_target_that_nothing_predicts_is_noted(rng):
    with pytest.warns(fs.Notice, match="no column predicts the target 'dose'"):
        fs.Monitor(random_state=0).fit(patients(rng, 400), target="dose")


def test_a_saved_monitor_goes_on_exactly_as_an_unbroken_one(rng, tmp_path):
    def table(n, shift=0):
        words = rng.choice(["the", "a", "ward", "is", "quiet", "busy", "today", "温度"], (n, 6))
        return patients(rng, n).assign(
            age=lambda frame: frame["age"] + shift,
            remark=list(map(" ".join, words)),
            vector=list(rng.standard_normal((n, 3))),
            day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=n), "D"),
            is_new=rng.random(n) < 0.3,
        )

    unbroken = fs.Monitor(20, history_size=4, random_state=0)
    with pytest.warns(fs.Notice, match="'day' is set aside"):
        unbroken.fit(table(800), period=100, target="pressure")
    unbroken.save(path := tmp_path / "state")
    for number, (n, shift) in enumerate([(70, 0), (1, 0), (90, 30), (40, 30), (50, 0), (60, 0)]):
        batch, loaded = table(n, shift), fs.load(path)
        for each in (unbroken, loaded):
            if number == 4:
                each.reset()
            each.update(batch, batch_id=number)
        loaded.save(path)
        pd.testing.assert_frame_equal(loaded.history, unbroken.history, check_exact=True)
    assert unbroken.history["alarm"].tolist() == [True, True, False, False]
    unbroken.save(tmp_path / "other")
    assert fs.load(path).to_html() == pickle.loads(pickle.dumps(unbroken)).to_html()


def test_a_repeated_batch_counts_once(monitor, rng):
    first = monitor.update(batch := patients(rng, 50), batch_id=7)
    with pytest.warns(fs.Notice, match="not counted again"):
        assert monitor.update(batch, batch_id=7) is first
    assert len(monitor.history) == 1


def test_the_state_does_not_grow_with_the_stream(rng, tmp_path):
    monitor = fs.Monitor(20, history_size=5, random_state=0).fit(rng.standard_normal((300, 2)))
    sizes = []
    for _ in range(2):
        for _ in range(80):
            monitor.update(rng.standard_normal((30, 2)))
        monitor.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]


def test_dask_gives_what_a_frame_gives(rng):
    dask = pytest.importorskip("dask.dataframe")
    table = patients(rng, 1200).assign(week=np.arange(1200) // 100)
    batch = patients(rng, 300).eval("age = age + 20")
    checks = []
    for wrap in (lambda frame: frame, lambda frame: dask.from_pandas(frame, npartitions=3)):
        monitor = fs.Monitor(40, random_state=0).fit(wrap(table), period="week")
        checks.append(monitor.update(wrap(batch)))
    assert [(each.n_rows, each.culprits) for each in checks] == [(300, ["age"])] * 2
    assert checks[1].score == pytest.approx(checks[0].score, rel=0.3)


def test_a_short_reference_is_noted(rng):
    drifting = pd.DataFrame({"x": rng.standard_normal(600) + np.arange(600) / 200})
    for table, period, message in [
        (drifting, 100, "has 6 periods .*too few to promise 200"),
        (rng.standard_normal((50, 2)), None, "has 50 rows, too few"),
    ]:
        with pytest.warns(fs.Notice, match=message):
            assert len(fs.Monitor(random_state=0).fit(table, period=period).notes) == 1


def test_a_constant_table_is_watched():
    with warnings.catch_warnings(action="error"):
        monitor = fs.Monitor(random_state=0).fit({"a": [1.5] * 300, "b": ["x"] * 300})
        assert not monitor.update({"a": [1.5] * 40, "b": ["x"] * 40}).alarm
        assert monitor.update({"a": [2.5] * 40, "b": ["x"] * 40}).culprits == ["a"]


def test_periods_that_resemble_their_neighbours_count_for_less(rng):
    def notes(shifts):
        table = shifts.repeat(50, axis=0) + rng.standard_normal((1500, 3))
        return fs.Monitor(100, random_state=0).fit(table, period=50).notes

    shifts = rng.standard_normal((30, 3))
    assert notes(shifts) == []
    with pytest.warns(fs.Notice, match="30 periods that resemble their neighbours, too few"):
        notes(shifts.cumsum(axis=0))
