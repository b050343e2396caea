import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fourierswarm as fs
from tests.cli.test_commands import run


@pytest.fixture(autouse=True)
def people(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(
        {
            "id": range(150),
            "size": rng.normal(1000, 100, 150).round(1),
            "zip": rng.choice(["007", "12", "=1+1"], 150),
            "member": rng.choice(["yes", "no"], 150),
        }
    )
    frame["cost"] = frame["size"] + 300 * (frame.zip == "12") + 200 * (frame.member == "yes")
    frame["big"] = np.where(frame["size"] > 1000, "Yes", "No")
    frame.to_csv("people.csv", index=False)
    return frame


def predicted(*arguments):
    return pd.read_csv(io.StringIO(run("predict", "model.safetensors", *arguments).stdout))


def test_fit_scores_held_out_rows_and_predict_speaks_the_targets_words(people):
    result = json.loads(
        run("fit", "people.csv", "--target", "BIG", "--ignore", "cost", "--json").stdout
    )
    assert (result["task"], result["n_held_out"], next(iter(result["importances"]))) == (
        "classify",
        30,
        "size",
    )
    assert result["scores"]["accuracy"] > 0.9 > 0.7 > result["baseline"]["accuracy"]
    assert "'id' is not used" in result["notes"][-1]
    rows = predicted("people.csv", "--keep", "id")
    assert list(rows) == ["id", "prediction", "probability_No", "probability_Yes"]
    assert (rows.prediction == people.big).mean() > 0.95


def test_another_dialect_and_order_give_the_same_predictions_row_for_row(people):
    assert "R²" in run("fit", "people.csv", "--target", "cost").stdout
    expected = predicted("people.csv").prediction[people.zip == "12"].to_numpy()
    other = people[people.zip == "12"].drop(columns=["id", "cost"]).iloc[:, ::-1]
    other = other.assign(member=other.member == "yes").rename(columns={"size": " SIZE "})
    header, first, *rest = other.to_csv(sep=";", decimal=",", index=False).splitlines()
    Path("other.csv").write_text("\r\n".join([header, first, ";;;", *rest, ";;;"]), "utf-16")
    found = predicted("other.csv").prediction
    assert len(found) == len(other) + 2
    np.testing.assert_allclose(found.drop([1, len(found) - 1]), expected)


def test_formulas_stay_text_in_a_spreadsheet_and_come_back_as_they_were():
    run("fit", "people.csv", "--target", "zip")
    run("predict", "model.safetensors", "people.csv", "-o", "out.csv")
    assert set(pd.read_csv("out.csv", dtype=str).prediction) == {"007", "12", "'=1+1"}
    assert set(fs.read_table("out.csv").prediction) == {"007", "12", "=1+1"}


@pytest.mark.parametrize(
    ("change", "target", "message"),
    [
        ({}, "cots", "there is no column 'cots'; did you mean 'cost'?"),
        ({"big": "same"}, "big", "only one class"),
        (
            {"cost": [None, *range(149)]},
            "cost",
            "missing in 1 row(s), first in row 1: --drop-missing",
        ),
    ],
)
def test_a_bad_target_is_named(people, change, target, message):
    people.assign(**change).to_csv("bad.csv", index=False)
    assert message in run("fit", "bad.csv", "--target", target, status=2).stderr
    assert not Path("model.safetensors").exists()


def test_predict_names_a_lost_column_and_spares_its_input(people):
    run("fit", "people.csv", "--target", "cost", "--particles", 8)
    people.drop(columns="size").to_csv("less.csv", index=False)
    assert (
        "lacks the column(s) 'size'"
        in run("predict", "model.safetensors", "less.csv", status=2).stderr
    )
    assert (
        "also an input"
        in run("predict", "model.safetensors", "less.csv", "-o", "less.csv", status=2).stderr
    )
    assert "make a generator" in run("sample", status=2).stderr


def test_train_sample_and_evaluate_recognise_a_table(people):
    assert "150 rows: 20 steps" in run("train", "people.csv", "--steps", 20).stdout
    run("sample", "-n", 60, "-o", "made.csv", "--given", "member=no")
    made = pd.read_csv("made.csv")
    assert (list(made), set(made.member), set(made.big)) == (list(people), {"no"}, {"Yes", "No"})
    result = run(
        "evaluate", "people.csv", "made.csv", "--target", "big", "--report", "r.html", "--json"
    )
    scores = json.loads(result.stdout)
    assert scores["comparison"]["columns"][0]["column"] == "member"
    assert (scores["utility_metric"], scores["generated"]["copies"]) == ("auc", 0)
    assert "Columns, side by side" in Path("r.html").read_text()
    assert "detector's AUC" in run("evaluate", "people.csv", "model.safetensors", "-n", 20).stdout
    copied = run("evaluate", "people.csv", "people.csv", "--ignore", "zip", "--exit-code", status=1)
    assert "Leaks: found" in copied.stdout
    assert (
        pd.read_csv(io.StringIO(run("sample", "--given", "size=900..950").stdout))["size"]
        .between(900, 950)
        .all()
    )
    either = run("sample", "--given", "member=no", "--given", "member=yes").stdout
    assert set(pd.read_csv(io.StringIO(either)).member) == {"no", "yes"}
    assert "broken by" in run("train", "people.csv", "--rule", "cost < size", status=2).stderr
    assert "make a predictor" in run("predict", "model.safetensors", "made.csv", status=2).stderr


def test_predict_remembers_the_sentinels_and_the_codes_of_fit(people, rng):
    people = people.assign(shop=rng.integers(100, 130, 150))
    people.loc[::5, "size"] = -200
    people.to_csv("a.csv", index=False)
    people.replace(-200, np.nan).to_csv("b.csv", index=False)
    run("fit", "a.csv", "--target", "cost", "--na", -200, "--text", "shop", "--particles", 8)
    pd.testing.assert_frame_equal(predicted("a.csv"), predicted("b.csv"))
    assert fs.load("model.safetensors").kernel_.encoder.categories


def test_predict_gives_intervals_flags_far_rows_and_keeps_cells_as_typed():
    run("fit", "people.csv", "--target", "cost", "--ignore", "big", "--particles", 16)
    Path("new.csv").write_text("sku,size,zip,member\n1.10,1000.00,007,no\n12E3,2e3,007,no\n")
    result = run("predict", "model.safetensors", "new.csv", "--keep", "sku,size", "--interval", 0.9)
    assert result.stdout.splitlines()[1].startswith("1.10,1000.00,")
    assert result.stdout.splitlines()[2].startswith("12E3,2e3,")
    rows = pd.read_csv(io.StringIO(result.stdout))
    assert ((rows.lower < [1000, 2000]) & (rows.upper > [1000, 2000])).all()
    assert rows.outside_range.tolist() == [False, True]
    assert "1 of 2 rows lie outside the training range, such as row 2" in result.stderr


def test_fit_scores_the_latest_rows_and_writes_a_report(rng):
    x = rng.standard_normal(300)
    frame = pd.DataFrame({"<b>x": x, "y": np.where(np.arange(300) < 240, x > 0, x < 0)})
    frame.to_csv("drift.csv", index=False)
    arguments = "--time", "True", "--particles", 8, "--report", "r.html", "--json"
    result = json.loads(run("fit", "drift.csv", "--target", "y", *arguments).stdout)
    assert (result["held_out_by"], result["n_held_out"]) == ("time", 60)
    assert result["scores"]["accuracy"] < 0.1  # the rule reverses in the last fifth
    page = Path("r.html").read_text()
    assert (page.count("<img"), page.count("&lt;b&gt;x"), "<b>x" in page) == (2, 2, False)
