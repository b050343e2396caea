"""Plants secrets in a table, runs every use with its defaults, and searches all that comes out.

python -m benchmarks.secrets [--write]
"""

import json
import pickle
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

import fourierswarm as fs
from benchmarks.harness import publish, table
from fourierswarm.cli import app

SYLLABLES = ["zor", "quin", "vax", "yel", "thu", "kib", "wom", "jex", "pluf", "dra"]
RARE = ["Creutzfeldt-Jakob", "Huntington", "Niemann-Pick"]


def word(number):
    return "".join(SYLLABLES[int(digit)] for digit in f"{number:04}")


def visits(rng, first, n_people=120, each=6, shift=0.0):
    """Six visits a person. One in ten has an address, and three have a diagnosis of their own."""
    people = np.arange(n_people) + first
    diagnoses = np.r_[RARE if shift else RARE[:1] * 3, rng.choice(["flu", "cold"], n_people - 3)]
    person = pd.DataFrame(
        {
            "who": [f"Anna {word(k).title()}" for k in people],
            "ssn": [f"{rng.integers(100, 999)}-45-{k:04}" for k in people],
            "mail": [f"{word(k)}@example.org" if k % 10 == 0 else "not given" for k in people],
            "income": rng.lognormal(10 + shift, 0.5, n_people).round(2),
            "dx": diagnoses,
        }
    )
    rows = person.iloc[rng.permutation(np.repeat(np.arange(n_people), each))].reset_index(drop=True)
    remarks = [f"told the nurse about {word(5000 + first * each + k)} today" for k in rows.index]
    pulse = rng.normal(70 + 8 * shift, 8, len(rows)).round()
    return rows.assign(remark=remarks, pulse=pulse, high=pulse + rng.normal(0, 4, len(rows)) > 72)


def secrets(*tables):
    rows = pd.concat(tables)
    texts = {*rows.who, *rows.ssn, *rows.mail, *RARE} - {"not given"}
    return texts | {remark.split()[-2] for remark in rows.remark}, set(map(str, rows.income))


COMMANDS = {
    "compare": ["compare a.csv b.csv --report c.html", "compare a.csv b.csv --json --by dx"],
    "balance": [
        "balance a.csv b.csv --report b.html -o weighted.csv",
        "balance a.csv b.csv --json",
    ],
    "changes": ["changes both.csv", "changes both.csv --json"],
    "monitor": [
        "monitor init a.csv -o m.monitor --target high",
        "monitor check m.monitor b.csv",
        "monitor check m.monitor both.csv --json",
        "monitor report m.monitor -o m.html",
    ],
    "fit": [
        "fit a.csv --target high --report f.html",
        "fit a.csv --target pulse --json -o r.model",
    ],
    "train and sample": ["train a.csv --steps 60 -o g.model", "sample g.model -n 3000 -o made.csv"],
    "evaluate": ["evaluate a.csv made.csv --report e.html", "evaluate a.csv both.csv --json"],
    "errors": ["compare a.csv b.csv --time dx", "compare a.csv b.csv --weights who"],
}


def outputs(commands):
    """What the commands print and write; `balance` writes the sample's own rows, as asked."""
    before = set(Path().iterdir()) | {Path("weighted.csv")}
    results = [CliRunner().invoke(app, command.split()) for command in commands]
    files = [path for path in set(Path().iterdir()) - before if path.is_file()]
    text = "".join(result.output for result in results)
    statuses = [result.exit_code for result in results]
    return text + "".join(path.read_bytes().decode("latin-1") for path in files), statuses


def in_python(a, b):
    fs.balance(a, b, random_state=0).save("saved")
    model = fs.ParticleRegressor(random_state=0).fit(a.drop(columns="pulse"), a.pulse)
    results = json.dumps(fs.compare(a, b, random_state=0).to_dict())
    return results + (Path("saved").read_bytes() + pickle.dumps(model)).decode("latin-1")


def search(uses=COMMANDS):
    """For each use, the planted texts and the exact incomes that came out."""
    rng = np.random.default_rng(0)
    a, b = visits(rng, 0), visits(rng, 200, shift=0.7)
    texts, numbers = secrets(a, b)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, rows in (("a.csv", a), ("b.csv", b), ("both.csv", pd.concat([a, b]))):
            rows.to_csv(name, index=False)
        found = {"Python: saved and pickled": in_python(a, b)}
        for name, commands in uses.items():
            found[name], statuses = outputs(commands)
            if any(statuses) != (name == "errors"):
                raise RuntimeError(f"{name} gave {statuses}: {found[name][:2000]}")
    return {
        name: [sorted(each for each in kind if each in text) for kind in (texts, numbers)]
        for name, text in found.items()
    }


def main():
    found = search()
    for name, (texts, numbers) in found.items():
        print(name, texts[:5], numbers[:5], file=sys.stderr)
    rows = [[name, len(texts), len(numbers)] for name, (texts, numbers) in found.items()]
    header = ["use", "planted texts that came out", "exact incomes that came out"]
    publish("privacy.md", "secrets", table(header, rows), "--write" in sys.argv)


if __name__ == "__main__":
    main()
