"""The table generator beside other generators; what its corrections are worth; and its rules.

python -m benchmarks.synthetic {rivals,corrections,small,rules} DATA [--write]

Results and models are kept in results/synthetic: delete them after a change.
"""

import time
import warnings
from dataclasses import asdict, replace
from functools import cache

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import QuantileTransformer

import fourierswarm as fs
from benchmarks import synthesizers, tabular
from benchmarks.harness import RESULTS, hardware, part_options, publish, remembered, table
from fourierswarm.evaluation.fidelity import detector
from fourierswarm.generators.tables.trainer import TableTrainer

TABLES = (
    "adult", "magic", "california_housing", "hypothyroid", "abalone",
    "wine_quality", "cpu_act", "protein_casp", "electricity", "letter",
)  # fmt: skip
ABLATED = ("wine_quality", "cpu_act", "magic", "california_housing", "abalone", "letter")
ARMS = {
    "no correction": {"correction": "none"},
    "fixed particles": {"correction": "particles", "kernel": "fixed"},
    "moved particles": {"correction": "particles"},
    "trees": {"correction": "trees"},
    "both (default)": None,
}
SMALL_ROWS = 700
REAL_FILES = ("nyc_taxis.csv.gz", "bike_sharing_hourly.csv.gz", "titanic.csv")


def trained(name, train):
    """The default model, and the seconds of CPU time that it took."""
    path = RESULTS / "synthetic" / f"{name}.safetensors"

    def run():
        began = time.process_time()
        fs.TableGenerator(random_state=0).fit(train).save(path)
        return time.process_time() - began

    return remembered(f"synthetic/training-{name}", run), fs.load(path)


def scored(key, method, train, held_out, target="target"):
    """One method's scores against held-out rows, and under "real" those of real rows."""

    def run():
        seconds, model = trained(key, train) if method == "ours" else (0, None)
        began = time.process_time()
        rows = (
            model.sample(len(train))
            if model
            else getattr(synthesizers, method)(train, len(train), 0)
        )
        seconds = seconds, time.process_time() - began
        result = fs.evaluate_table(train, rows, held_out=held_out, target=target, random_state=0)
        extra = {"seconds": seconds, "real": asdict(result.floor), "n_rules": len(result.rules)}
        extra |= {"membership": result.privacy.membership_auc, "leaks": result.privacy.leaks}
        return asdict(result.generated) | extra | {"kept": model and model.corrections_}

    return remembered(f"synthetic/{method}-{key}", run)


def beside_cart(splits):
    rows = []
    for name, (key, train, held_out) in splits.items():
        ours, cart = (scored(key, method, train, held_out) for method in ("ours", "cart"))
        found = {"real rows": ours["real"], "fourierswarm": ours, "sequential CART": cart}
        for place, (label, own) in enumerate(found.items()):
            cells = [f"{own['detector']:.3f}", f"{own['utility']:.3f}", f"{own['copies']:.2%}"]
            cells.append(f"{own['membership']:.2f}{' (leaks)' * own['leaks']}" if place else "")
            cells.append("{:.0f} + {:.1f}".format(*own["seconds"]) if place else "")
            rows.append(["" if place else f"**{name}**", label, *cells])
    header = ["table", "rows from", "detector", "utility", "copies", "membership AUC", "seconds"]
    return f"{table(header, rows)}\n\nMachine: {hardware()}."


def rivals(data):
    return beside_cart({name: (name, *tabular.split(data, name, 0)) for name in TABLES})


def small(data):
    splits = {}
    for name in ("adult", "hypothyroid"):
        train, held_out = tabular.split(data, name, 0)
        splits[name] = f"small-{name}", train[:SMALL_ROWS], held_out
    return beside_cart(splits)


def with_correction(name, train, settings):
    """The default model's networks, with their correction trained again under other `settings`."""
    model = trained(name, train)[1]
    if settings is None:
        return model
    old, path = model._trainer, RESULTS / "synthetic" / "arm.safetensors"
    new = TableTrainer(model._table.codecs, replace(old.recipe, **settings), old.seed)
    new.codes, new.scores = old.codes, old.scores
    model._trainer = new
    if settings["correction"] == "particles":
        model.progress_.step -= int(old.mmd2.n_updates)
    model.save(path)
    return fs.TableGenerator(random_state=0).fit(train, checkpoint=path, resume=True)


def network_detector(real, made):
    """The AUC of a neural network, which is unlike both corrections, on half of the rows."""
    pooled = pd.get_dummies(pd.concat([real, made]), dtype=float)
    x = np.nan_to_num(QuantileTransformer(n_quantiles=200).fit_transform(pooled) * 4 - 2, nan=-3)
    y = np.repeat([0, 1], [len(real), len(made)])
    network = MLPClassifier((128, 64), learning_rate_init=3e-3, max_iter=40, random_state=0)
    return roc_auc_score(y[1::2], network.fit(x[::2], y[::2]).predict_proba(x[1::2])[:, 1])


def corrections(data):
    split = cache(lambda name: tabular.split(data, name, 0))

    def run(name, settings):
        train, held_out = split(name)
        n = min(len(train), len(held_out))
        repeats = min(10_000 // n, 3)  # a small table's AUC is the mean over several samples
        made = with_correction(name, train, settings).sample(n * repeats)
        parts = [made[k * n : (k + 1) * n] for k in range(repeats)]
        judges = lambda real, rows: detector(real, rows, 0), network_detector
        return [float(np.mean([judge(held_out[:n], rows) for rows in parts])) for judge in judges]

    rows = []
    for name in ABLATED:
        aucs = [
            remembered(f"synthetic/{arm}-{name}", lambda name=name, own=own: run(name, own))
            for arm, own in ARMS.items()
        ]
        rows.append([name, *("{:.3f} ({:.3f})".format(*pair) for pair in aucs)])
    return table(["table", *ARMS], rows)


def rules(data):
    rows = []
    for file in REAL_FILES:
        frame = fs.read_table(data / "real" / file).sample(frac=1, random_state=0)
        train, held_out = frame[: int(0.7 * len(frame))], frame[int(0.7 * len(frame)) :]
        name = file.split(".")[0]
        own = scored(name, "ours", train, held_out, target=None)
        broken = f"{own['broken_rules']:.2%}", f"{own['real']['broken_rules']:.2%}"
        rows.append([name, own["n_rules"], *broken, f"{own['detector']:.3f}"])
    return table(
        ["table", "rules", "rows that break one", "held-out rows that do", "detector"], rows
    )


def main():
    parts = {"rivals": rivals, "corrections": corrections, "small": small, "rules": rules}
    options = part_options(__doc__, parts)
    with warnings.catch_warnings(action="ignore"):
        text = parts[options.part](options.data)
    publish("benchmarks/tables.md", options.part, text, options.write)


if __name__ == "__main__":
    main()
