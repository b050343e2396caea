"""`balance`, against weights and shares that are known by construction."""

import json

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from typer.testing import CliRunner

import fourierswarm as fs
from benchmarks import selection
from fourierswarm.cli import app
from fourierswarm.io import chunks

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")


def people(rng, n, older=0.0, shares=(0.5, 0.3, 0.2)):
    age = rng.normal(45 + older, 12, n)
    income = np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(age / 40, 0.8))
    town = rng.choice(["Oslo", "Lima", "Pune"], n, p=shares)
    return pd.DataFrame({"age": age, "income": income, "town": town})


def means(rows, weights=None):
    table = pd.get_dummies(rows[["age", "income", "town"]]).assign(gap=rows.income.isna())
    weights = np.ones(len(rows)) if weights is None else weights
    return table.astype(float).mul(weights, axis=0).sum() / (weights @ table.notna())


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    sample, target = people(rng, 1000, 5, (0.3, 0.3, 0.4)), people(rng, 2000)
    sample = sample.assign(vote=rng.random(1000) < 0.5, id=range(1000))
    return sample, target, fs.balance(sample, target.assign(id=range(2000)), random_state=0)


def test_means_shares_and_gaps_become_the_targets(survey):
    sample, target, result = survey
    weights = result.weights
    assert means(sample, weights).to_numpy() == pytest.approx(means(target).to_numpy(), rel=0.02)
    assert weights.mean() == pytest.approx(1)
    assert result.n_effective == pytest.approx(1000 / np.mean(weights**2))
    assert (result.only_in_sample, list(result.set_aside), result.unmatched) == (
        ["vote"],
        ["id"],
        0,
    )
    deviation = np.sqrt((sample.age.var() + target.age.var()) / 2)
    before = (sample.age.mean() - target.age.mean()) / deviation
    assert result.columns.before["age"] == pytest.approx(before, abs=0.005)
    assert result.columns.after.max() < 0.01


def test_a_saved_result_weighs_new_rows_alike(survey, tmp_path, rng):
    sample, target, result = survey
    result.save(tmp_path / "weights")
    loaded = fs.load(tmp_path / "weights")
    assert (repr(loaded), loaded.to_dict()) == (repr(result), result.to_dict())
    assert loaded.weigh(sample[::-1]) == pytest.approx(result.weights[::-1], rel=1e-3)
    new = people(rng, 4000, 5, (0.3, 0.3, 0.4))
    assert means(new, loaded.weigh(new)).age == pytest.approx(target.age.mean(), abs=1)
    assert loaded.weigh(new.assign(age=-500, town="Graz")).max() <= result.weights.max() * 1.001
    with pytest.raises(ValueError, match="depend on 'town', which these rows lack"):
        loaded.weigh(new.drop(columns="town"))


def test_a_saved_result_holds_nobodys_exact_number(survey, tmp_path):
    sample, target, result = survey
    result.save(tmp_path / "weights")
    stored = np.concatenate([np.ravel(x) for x in load_file(tmp_path / "weights").values()])
    exact = pd.concat([sample, target])[["age", "income"]].to_numpy()
    assert not np.isin(exact, np.append(stored, 4 * stored)).any()


def test_moved_particles_balance_a_hidden_interaction(rng):
    sample, target, outcome, wanted = selection.interaction(rng)
    result = fs.balance(sample, target, random_state=0)
    assert wanted.mean() - outcome.mean() > 7
    assert np.average(outcome, weights=result.weights) == pytest.approx(wanted.mean(), abs=1)


@pytest.mark.parametrize("n", [20, 100, 1000])
def test_one_population_gets_nearly_equal_weights(rng, n):
    result = fs.balance(people(rng, n), people(rng, n), random_state=0)
    assert (result.n_effective >= 0.9 * n, result.unmatched) == (True, 0)


@pytest.mark.parametrize(
    ("is_absent", "columns"),
    [
        (lambda rows: rows.town == "Pune", {"town"}),
        (lambda rows: rows.age > 60, {"age"}),
        (lambda rows: (rows.town == "Oslo") & (rows.age < 42), {"town", "age"}),
        (lambda rows: (rows.age - 45) / 12 + rows.x + rows.y > 1.1, {"age", "x", "y"}),
    ],
)
def test_what_the_sample_lacks_is_named_and_gets_no_huge_weights(rng, is_absent, columns):
    sample, target = (
        people(rng, 3000).drop(columns="income").assign(x=x, y=y)
        for x, y in rng.normal(size=(2, 2, 3000))
    )
    result = fs.balance(sample[~is_absent(sample)], target, random_state=0)
    assert result.unmatched == pytest.approx(is_absent(target).mean(), abs=0.04)
    assert set(result.unmatched_columns) == columns
    assert result.weights.max() < 10
    assert "is unmatched" in repr(result)


def test_base_weights_count_on_both_sides(rng):
    sample, target = people(rng, 800), people(rng, 800)
    sample["w"] = np.where(sample.index < 10, 0, rng.uniform(1, 3, 800))
    target["w"] = np.where(target.town == "Pune", 4.0, 1.0)
    result = fs.balance(sample, target, weights="w", random_state=0)
    found, wanted = means(sample, result.weights), means(target, target.w.to_numpy())
    assert found.town_Pune == pytest.approx(wanted.town_Pune, abs=0.005)
    assert not result.weights[:10].any()
    assert result.weigh(sample) == pytest.approx(result.weights)
    arrays = fs.balance(sample, target, weights=(sample.w, target.w), ignore="w", random_state=0)
    assert arrays.weights == pytest.approx(result.weights)


def test_rows_beyond_those_fitted_are_weighted_and_balanced(rng, tmp_path, monkeypatch):
    monkeypatch.setattr("fourierswarm.data.sampling.SAMPLE_ROWS", 1000)
    monkeypatch.setattr(chunks, "LARGE_ROWS", 1000)
    sample, target = people(rng, 20_000, 4), people(rng, 20_000)
    sample.to_parquet(tmp_path / "sample.parquet", row_group_size=6000)
    dask = pytest.importorskip("dask.dataframe")
    result = fs.balance(tmp_path / "sample.parquet", dask.from_pandas(target, 3), random_state=0)
    # The 1,000 fitted rows alone would leave an error of about 0.5.
    assert means(sample, result.weights).age == pytest.approx(target.age.mean(), abs=0.1)


def test_nothing_shows_a_rare_label_or_runs_as_code(rng, tmp_path):
    sample, target = people(rng, 300, 5), people(rng, 300)
    sample.loc[:3, "town"], target.loc[:40, "town"] = "Secretville", "<script>\x1b[2J"
    result = fs.balance(sample, target, random_state=0)
    result.save(tmp_path / "weights")
    page, saved = result.to_html(), (tmp_path / "weights").read_bytes().decode("latin-1")
    assert "Secretville" not in repr(result) + page + json.dumps(result.to_dict()) + saved
    assert "&lt;script&gt;" in page
    assert "\x1b" not in repr(result) + page
    assert [label.get_text() for label in result.plot().axes[0].get_yticklabels()][-1] == "town"


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        ({"x": np.arange(50.5, 100)}, {}, "no rows like the target's.*'x'"),
        ({"y": [1.5, 2.5]}, {}, "no column in common.*a is the sample"),
        ({"x": [1.5, 2.5, 3.5]}, {"weights": ([2, -1, 2], None)}, "cannot be negative"),
        ({"x": [1.5, 2.5, 3.5]}, {"ignore": "z"}, "no column 'z'"),
    ],
)
def test_bad_input_names_its_fault(rng, sample, options, message):
    with pytest.raises(ValueError, match=message):
        fs.balance(sample, {"x": rng.random(50)}, **options)


def test_the_command_writes_weights_that_compare_and_fit_take(survey, tmp_path, monkeypatch):
    def run(line, status=0):
        result = CliRunner().invoke(app, line.split())
        assert result.exit_code == status, result.output
        return result

    monkeypatch.chdir(tmp_path)
    sample, target = survey[0][:400], survey[1][:400]
    sample.to_csv("a.csv", index=False)
    target.to_csv("b.csv", index=False)
    for _ in range(2):  # it overwrites its own output
        told = json.loads(run("balance a.csv b.csv -o w.csv --report r.html --json").stdout)
    written = pd.read_csv("w.csv")
    pd.testing.assert_frame_equal(written.drop(columns="weight"), sample)
    assert told["n_effective"] == pytest.approx(400 / np.mean(written.weight**2))
    assert "weights" not in told

    compare = "compare w.csv b.csv --columns age,town --exit-code --permutations 99"
    run(compare, status=1)
    run(f"{compare} --weights weight")
    fitted = run("fit w.csv --target age --ignore id --weights weight --particles 16 --json")
    assert "weight" not in json.loads(fitted.stdout)["importances"]
    assert "already a column 'weight'" in run("balance w.csv b.csv -o again.csv", status=2).output
    target.assign(weight=70).to_csv("patients.csv", index=False)
    assert "--force" in run("balance a.csv b.csv -o patients.csv", status=2).output


def test_the_command_writes_an_ignored_outcome_as_numbers(rng, tmp_path):
    sample = people(rng, 300).assign(spend=rng.random(300).round(2))
    sample.to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",")
    people(rng, 300).to_csv(tmp_path / "b.csv", index=False)
    a, b, out = (str(tmp_path / name) for name in ("a.csv", "b.csv", "out.parquet"))
    assert CliRunner().invoke(app, ["balance", a, b, "--ignore", "spend", "-o", out]).exit_code == 0
    pd.testing.assert_series_equal(pd.read_parquet(out).spend, sample.spend)
