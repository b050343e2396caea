"""Nothing that fewer than five people share is in a result, a report or a monitor's file."""

import json

import numpy as np
import pytest

import fourierswarm as fs
from benchmarks.secrets import secrets, visits

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
QUICK = {"n_permutations": 99, "max_particles": 48, "random_state": 0}


@pytest.fixture
def tables(rng):
    return visits(rng, 0), visits(rng, 200, shift=0.7)


def found_in(text, *tables):
    return [each for kind in secrets(*tables) for each in kind if each in text]


@pytest.mark.parametrize("options", [{}, {"groups": False}, {"columns": ["who", "dx", "remark"]}])
def test_a_comparison_shows_no_secret(tables, options):
    result = fs.compare(*tables, **options, **QUICK)
    drawn = [
        str(set(side)) for panel in result._panels for side in panel.sides if side.dtype != float
    ]
    assert not found_in(json.dumps(result.to_dict()) + repr(result) + "".join(drawn), *tables)


def test_examples_are_whole_rows_but_for_what_is_ignored_or_set_aside(tables):
    result = fs.compare(*tables, ignore="mail", examples=3, **QUICK)
    assert list(result.typical_b) == ["income", "dx", "remark", "pulse", "high"]
    assert len(result.typical_b) == 3
    assert found_in(result.to_html(), *tables)


def test_a_monitors_file_and_checks_hold_no_name_remark_or_rare_label(tables, tmp_path):
    monitor = fs.Monitor(random_state=0).fit(tables[0])
    check = monitor.update(tables[1].assign(remark=tables[1].remark.str.replace("today", "again")))
    assert "the word 'again'" in check.columns.at["remark", "change"]
    monitor.save(tmp_path / "state")
    text = (tmp_path / "state").read_bytes().decode("latin-1")
    assert not found_in(text + json.dumps(check.to_dict()), *tables)
    assert "told the nurse" not in text


@pytest.mark.parametrize("option", ["time", "weights"])
def test_an_error_about_a_column_of_names_quotes_none(tables, option):
    with pytest.raises(ValueError, match="'who'") as caught:
        fs.compare(*tables, **{option: "who"})
    assert not found_in(str(caught.value), *tables)


def test_a_number_that_one_person_repeats_is_not_named(rng):
    a, b = visits(rng, 0, 40, 12), visits(rng, 200, 40, 12)
    change = fs.compare(a, b, groups=False, **QUICK).columns.at["income", "change"]
    assert change
    assert not any(f"{income:.7g}" in change for income in np.r_[a.income, b.income])
