"""The table generator beside other generators; what its corrections are worth; and its rules.

python -m benchmarks.synthetic {rivals,others,corrections,rules,leaks} DATA [--write]

Results and models are kept in results/synthetic: delete them after a change.
"""

import time
import warnings
from dataclasses import asdict, replace
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import QuantileTransformer

import fourierswarm as fs
from benchmarks import synthesizers, tabular
from benchmarks.harness import RESULTS, hardware, part_options, publish, remembered, table
from fourierswarm.evaluation.tables.fidelity import detector
from fourierswarm.generators.tables.trainer import TableTrainer

TABLES = (
    "adult", "magic", "california_housing", "hypothyroid", "abalone",
    "wine_quality", "cpu_act", "protein_casp", "electricity", "letter",
)  # fmt: skip
SMALL = ("small-adult", "small-hypothyroid")
SMALL_ROWS = 700
ABLATED = ("wine_quality", "cpu_act", "protein_casp", "letter", "adult")
ARMS = {
    "no correction": {"correction": "none"},
    "fixed particles": {"correction": "particles", "kernel": "fixed"},
    "moved particles": {"correction": "particles"},
    "trees (default)": {},
    "moved particles and trees": {"correction": "reweight"},
}
REAL_FILES = ("nyc_taxis.csv.gz", "bike_sharing_hourly.csv.gz", "titanic.csv")
LEAK_TABLES = ("adult", "hypothyroid", "wine_quality", "abalone", "letter")
LEAK_ROWS = 1000


@cache
def split(data, name):
    train, held_out = tabular.split(data, name.removeprefix("small-"), 0)
    return train[:SMALL_ROWS] if name in SMALL else train, held_out


def trained(name, train):
    """The default model, and the seconds of CPU time that it took."""
    path = RESULTS / "synthetic" / f"{name}.safetensors"

    def run():
        began = time.process_time()
        fs.TableGenerator(random_state=0).fit(train).save(path)
        return time.process_time() - began

    return remembered(f"synthetic/training-{name}", run), fs.load(path)


def network_detector(real, made):
    """The AUC of a neural network, which is unlike either correction, on half of the rows."""
    pooled = pd.get_dummies(pd.concat([real, made]), dtype=float)
    x = np.nan_to_num(QuantileTransformer(n_quantiles=200).fit_transform(pooled) * 4 - 2, nan=-3)
    x, y = x.astype(np.float32), np.repeat([0, 1], [len(real), len(made)])
    network = MLPClassifier((128, 64), learning_rate_init=3e-3, max_iter=30, random_state=0)
    return roc_auc_score(y[1::2], network.fit(x[::2], y[::2]).predict_proba(x[1::2])[:, 1])


def scored(name, method, train, held_out, target="target"):
    """One method's scores against held-out rows, and under "real" those of real rows."""

    def run():
        training, model = trained(name, train) if method == "ours" else (0, None)
        began = time.process_time()
        rows = model.sample(len(train)) if model else synthesizers.cart(train, len(train), 0)
        seconds = training, time.process_time() - began
        options = {"held_out": held_out, "target": target, "sensitive": target, "random_state": 0}
        result = fs.evaluate_table(train, rows, **options)
        return asdict(result.generated) | {
            "seconds": seconds,
            "real": asdict(result.floor),
            "n_rules": len(result.rules),
            "membership": result.privacy.membership_auc,
            "leaks": result.privacy.reasons,
            "kept": model and model.corrections_,
            "network": target and network_detector(held_out[: result.n], rows[: result.n]),
        }

    return remembered(f"synthetic/{method}-{name}", run)


def rivals(data):
    rows = []
    for name in TABLES + SMALL:
        ours, cart = (scored(name, method, *split(data, name)) for method in ("ours", "cart"))
        for label, own in {"real rows": ours["real"], "fourierswarm": ours, "CART": cart}.items():
            row = {"rows from": label, "detector": f"{own['detector']:.3f}", "network": ""}
            row |= {"utility": f"{own['utility']:.3f}", "copies": f"{own['copies']:.2%}"}
            row |= {"membership": "", "seconds": ""}
            if label != "real rows":
                row["network"] = f"{own['network']:.3f}"
                row["membership"] = f"{own['membership']:.2f}{', leaks' if own['leaks'] else ''}"
                row["seconds"] = "{:.0f} + {:.1f}".format(*own["seconds"])
            rows.append([f"**{name}**" if label == "real rows" else "", *row.values()])
    return f"{table(['table', *row], rows)}\n\nMachine: {hardware()}."


def others(data):
    def run(name, method):
        train, held_out = split(data, name)
        if method == "Gaussian copula":
            rows = synthesizers.copula(train, len(train), 0)
        else:
            rows = synthesizers.sdv_model(method, trained(name, train)[0], train, len(train), 0)
        return fs.evaluate_table(train, rows, held_out=held_out, random_state=0).generated.detector

    rows = []
    for method in ("Gaussian copula", "CTGAN", "TVAE"):
        aucs = [remembered(f"synthetic/{method}-{t}", partial(run, t, method)) for t in TABLES[:5]]
        rows.append([method, *(f"{auc:.3f}" for auc in aucs)])
    return table(["rows from", *TABLES[:5]], rows)


def with_correction(name, train, settings):
    """The default model's networks, with their correction made again under other `settings`."""
    model, path = trained(name, train)[1], RESULTS / "synthetic" / "arm.safetensors"
    old = model._trainer
    new = model._trainer = TableTrainer(
        model._table.codecs, replace(old.recipe, **settings), old.seed
    )
    new.codes, new.scores = old.codes, old.scores
    model.save(path)
    return fs.TableGenerator(random_state=0).fit(train, checkpoint=path, resume=True)


def corrections(data):
    def run(name, settings):
        train, held_out = split(data, name)
        if not settings:
            default = scored(name, "ours", train, held_out)
            return default["detector"], default["network"]
        n = min(len(train), len(held_out))
        real, made = held_out[:n], with_correction(name, train, settings).sample(n)
        return detector(real, made, 0), network_detector(real, made)

    rows = []
    for name in ABLATED:
        aucs = [remembered(f"synthetic/{a}-{name}", partial(run, name, ARMS[a])) for a in ARMS]
        rows.append([name, *("{:.3f} ({:.3f})".format(*pair) for pair in aucs)])
    return table(["table", *ARMS], rows)


def rules(data):
    rows = []
    for file in REAL_FILES:
        frame = fs.read_table(data / "real" / file).sample(frac=1, random_state=0)
        n, name = int(0.7 * len(frame)), file.split(".")[0]
        own = scored(name, "ours", frame[:n], frame[n:], target=None)
        broken = f"{own['broken_rules']:.2%}", f"{own['real']['broken_rules']:.2%}"
        rows.append([name, own["n_rules"], *broken, f"{own['detector']:.3f}"])
    header = ["table", "rules", "generated rows that break one", "held-out rows", "detector"]
    return table(header, rows)


def planted(real, fresh, rng):
    """Tables that leak the `real` rows, and last the `fresh` ones, which do not."""
    numbers = real.select_dtypes("number").drop(columns="record")
    noisy = numbers + 0.02 * numbers.std().to_numpy() * rng.standard_normal(numbers.shape)
    few = int(0.03 * len(real))
    return {
        "new record numbers": real.assign(record=fresh.record.to_numpy()),
        "float32": real.astype(dict.fromkeys(numbers, "float32")),
        "2% noise": real.assign(**noisy),
        "3% of the rows": pd.concat([real[:few], fresh[few:]]),
        "fresh rows": fresh,
    }


def leaks(data):
    def run(name):
        rng = np.random.default_rng(0)
        frame = tabular.split(data, name, 0, share=1, most=3 * LEAK_ROWS)[0]
        frame["record"] = rng.choice(10**7, len(frame), replace=False)
        real, held_out, fresh = (frame[k::3] for k in range(3))
        return {
            kind: fs.evaluate_table(real, made, held_out=held_out, random_state=0).privacy.leaks
            for kind, made in planted(real, fresh, rng).items()
        }

    found = {
        name: remembered(f"synthetic/leaks-{name}", partial(run, name)) for name in LEAK_TABLES
    }
    rows = [
        [name, *("leaks" if leak else "no" for leak in own.values())] for name, own in found.items()
    ]
    return table(["table", *found[LEAK_TABLES[0]]], rows)


def main():
    parts = {part.__name__: part for part in (rivals, others, corrections, rules, leaks)}
    options = part_options(__doc__, parts)
    with warnings.catch_warnings(action="ignore"):
        text = parts[options.part](options.data)
    publish("benchmarks/tables.md", options.part, text, options.write)


if __name__ == "__main__":
    main()
