import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import fourierswarm as fs
from fourierswarm import storage

pytestmark = pytest.mark.filterwarnings("ignore::fourierswarm.Notice")
QUICK = {"n_steps": 2, "width": 8, "n_particles": 4, "random_state": 0}


def rows_and_file(table, path, n=5000, **settings):
    fs.TableGenerator(**QUICK, **settings).fit(table, checkpoint=path)
    return fs.load(path).sample(n), str(storage.read(path).metadata)


def test_what_few_people_share_is_withheld_unless_that_is_turned_off(rng, tmp_path):
    diseases = ["flu"] * 200 + ["cold"] * 94 + ["kuru", "pica", "yaws"] * 2
    table = pd.DataFrame({"disease": diseases, "income": rng.integers(10**6, 9 * 10**6, 300)})
    table["ward"] = pd.Categorical(["north"] * 150 + ["south"] * 149 + ["secret"])
    table["children"] = [*np.arange(299) % 3, 7]
    with pytest.warns(fs.Notice, match="under 5 people share .*'disease', 'ward'"):
        made, saved = rows_and_file(table, tmp_path / "model")
    incomes = np.sort(table.income)
    assert set(made.disease) == {"flu", "cold", "other"}
    assert (list(made.ward.cat.categories), made.children.max()) == (["north", "south"], 2)
    assert incomes[4] < made.income.min() < incomes[14]
    assert incomes[-15] < made.income.max() < incomes[-5]
    assert not re.search(rf"\b({'|'.join(['kuru|pica|yaws|secret', *map(str, incomes)])})\b", saved)

    made, _ = rows_and_file(table, tmp_path / "model", protect=False)
    assert (set(made.disease), made.children.max()) == (set(diseases), 7)
    assert set(rows_and_file(table, tmp_path / "model", protect=2)[0].disease) == set(diseases)


def test_people_are_counted_and_not_their_visits(rng, tmp_path):
    syllables = rng.choice(["ka", "lo", "mi", "ne", "ru", "ta"], (60, 5))
    people = pd.DataFrame({"who": [f"Ann K{''.join(own)}" for own in syllables]})
    people["code"] = [
        f"{n // 10**6}-{n // 10**4 % 100:02}-{n % 10**4:04}" for n in rng.integers(10**8, 10**9, 60)
    ]
    people["mail"] = [f"anna{k}@clinic.org" for k in range(60)]
    people["patient"] = np.arange(1000, 1060)
    people["income"] = rng.lognormal(10, 0.5, 60).round(2)
    people["disease"] = ["kuru", "kuru", *rng.choice(["flu", "cold"], 58)]
    visits = people.iloc[np.arange(60).repeat(30)].assign(tsh=rng.random(1800))
    made, saved = rows_and_file(visits, tmp_path / "model", 2000)
    assert made.income.isin(people.income).sum() <= 1  # by chance, 0.04 are expected
    for name in ("who", "code", "mail", "patient"):
        assert not made[name].isin(people[name]).any()
    assert not any(cell in saved for cell in ["kuru", *people.who, *people.code, "clinic"])
    assert set(made.disease) == {"flu", "cold"}
    shapes = {"who": r"Ann [A-Z][a-z]{10}", "code": r"\d{3}-\d\d-\d{4}", "mail": r"\w+@example.com"}
    for name, shape in shapes.items():
        assert made[name].str.fullmatch(shape).all()
        assert made[name].is_unique
    assert made.patient.between(2000, 4000).all()
    assert ks_2samp(made.income, people.income).statistic < 0.2


def test_names_among_a_placeholder_are_made_up(rng, tmp_path):
    names = [f"Ann B{k:03}son" for k in range(90)]
    table = pd.DataFrame({"giver": rng.permutation(["Anonymous"] * 510 + names)})
    made, saved = rows_and_file(table.assign(gift=rng.random(600)), tmp_path / "model")
    named = made.giver[made.giver != "Anonymous"]
    assert len(named) / len(made) == pytest.approx(0.15, abs=0.02)
    assert named.str.fullmatch(r"Ann [A-Z]\d{3}[a-z]{3}").all()
    assert not named.isin(names).any()
    assert not any(name in saved for name in names)


def test_ages_keep_every_year_and_clusters_stay_apart(rng, tmp_path):
    table = pd.DataFrame({"age": rng.integers(20, 80, 400)})  # a quarter of the ages are rare
    table["x"] = rng.random(400) + 100 * rng.integers(4, size=400)
    made, _ = rows_and_file(table, tmp_path / "model")
    assert set(made.age) >= set(range(22, 78))
    assert (made.x % 100 < 1).mean() > 0.99


def test_a_patients_visits_are_validated_together(rng):
    class Seen(BaseException):
        pass

    def look(data, *_):
        raise Seen(data.rows)

    level = rng.permutation(60).repeat(10)
    table = pd.DataFrame({"patient": [f"p{k}" for k in level], "x": level + rng.random(600) / 9})
    model = fs.TableGenerator(protect=False, **QUICK)
    model._train = look
    with pytest.raises(Seen) as seen:
        model.fit(table)
    rows = seen.value.args[0]
    held, trained = np.split(rows.features[:, 0], [rows.n_validation])
    assert (len(held), len(set(held)), set(held) & set(trained)) == (60, 6, set())
